//! Where the server is and how to sign in, from the keywords of a URL or a connection string.

use mssql_tds::connection::client_context::{ClientContext, TdsAuthenticationMethod, VectorVersion};
use mssql_tds::core::EncryptionSetting;
use mssql_tds::message::login_options::ApplicationIntent;

use crate::connectors::Url;
use crate::connectors::keywords::normalised;
use crate::{Error, Result};

/// Keywords of other drivers that change nothing here.
const IGNORED: &[&str] = &[
    "driver",
    "provider",
    "persistsecurityinfo",
    "pooling",
    "minpoolsize",
    "maxpoolsize",
    "multipleactiveresultsets",
    "marsconnection",
    "applicationname",
    "app",
    "commandtimeout",
    "workstationid",
    "wsid",
    "packetsize",
    "connectretrycount",
    "connectretryinterval",
    "charset",
];

pub fn context(url: &Url) -> Result<ClientContext> {
    let mut context = ClientContext::with_data_source(&match &url.hosts[..] {
        [] => "localhost".to_owned(),
        [(host, None)] => host.clone(),
        [(host, Some(port))] => format!("{host},{port}"),
        _ => return Err(Error::invalid("SQL Server takes one host, and its port follows a colon")),
    });
    context.database.clone_from(&url.path);
    context.user_name = url.user.clone().unwrap_or_default();
    context.password = url.password.clone().unwrap_or_default();
    "accrue".clone_into(&mut context.application_name);
    context.encryption_options.mode = EncryptionSetting::Required;
    // A session that was restored in silence would have lost its lock and its stage.
    context.connect_retry_count = 0;
    context.vector_version = VectorVersion::Off;
    context.packet_size = 16_000;

    let mut is_integrated = None;
    for (name, value) in &url.parameters {
        let word = value.to_lowercase();
        let invalid = |expected: &str| Error::invalid(format!("{name} must be {expected}"));
        let yes = || match word.as_str() {
            "yes" | "true" | "sspi" | "mandatory" => Ok(true),
            "no" | "false" | "optional" => Ok(false),
            _ => Err(invalid("yes or no")),
        };
        let tls = &mut context.encryption_options;
        match normalised(name).as_str() {
            "user" => context.user_name.clone_from(value),
            "password" => context.password.clone_from(value),
            "database" => context.database.clone_from(value),
            "instance" | "instancename" => context.data_source = format!("{}\\{value}", context.data_source),
            "trustedconnection" | "integratedsecurity" => is_integrated = Some(yes()?),
            "encrypt" if word == "strict" => tls.mode = EncryptionSetting::Strict,
            "encrypt" => tls.mode = if yes()? { EncryptionSetting::Required } else { EncryptionSetting::PreferOff },
            "trustservercertificate" => tls.trust_server_certificate = yes()?,
            "hostnameincertificate" => tls.host_name_in_cert = Some(value.clone()),
            "servercertificate" => tls.server_certificate = Some(value.into()),
            "serverspn" => context.server_spn = Some(value.clone()),
            "multisubnetfailover" => context.multi_subnet_failover = Some(yes()?),
            "applicationintent" if word == "readonly" => context.application_intent = ApplicationIntent::ReadOnly,
            "applicationintent" if word == "readwrite" => {}
            "applicationintent" => return Err(invalid("ReadOnly or ReadWrite")),
            "authentication" if word.replace(' ', "") == "sqlpassword" => {}
            "authentication" => {
                return Err(invalid("SqlPassword or left out; Microsoft Entra sign-in is not supported"));
            }
            "connecttimeout" | "connectiontimeout" | "logintimeout" | "timeout" => {
                context.connect_timeout = value.parse().map_err(|_| invalid("a number of seconds"))?;
            }
            known if IGNORED.contains(&known) => {}
            // The name is not shown: it may be the rest of a password that holds a semicolon.
            _ => {
                let error = Error::invalid("the connection has a keyword that is not known");
                return Err(error.help("check its spelling, and put a value that holds a semicolon in {braces}"));
            }
        }
    }
    if is_integrated.unwrap_or(context.user_name.is_empty()) {
        context.tds_authentication_method = TdsAuthenticationMethod::SSPI;
        (context.user_name, context.password) = Default::default();
    }
    Ok(context)
}
