//! JSON in and out, with failures and problems in the caller's language.

use accrue::{Error, ErrorKind, Problem};
use axum::Json;
use axum::body::Bytes;
use axum::extract::{FromRequest, Request};
use axum::http::{StatusCode, header};
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use crate::language::Language;

pub type Reply = Result<Json<Value>, Failure>;

tokio::task_local! {
    static LANGUAGE: Language;
}

pub async fn in_language(request: Request, next: Next) -> Response {
    let accepted = request.headers().get(header::ACCEPT_LANGUAGE).and_then(|value| value.to_str().ok());
    LANGUAGE.scope(Language::preferred(accepted.unwrap_or_default()), next.run(request)).await
}

/// Must be called by the task that answers the request, as must all that word something.
pub fn say(english: &str) -> String {
    LANGUAGE.get().say(english)
}

/// Gives a report, a change or a rejected row its `error` or `reason` once more, as a `message` in the caller's language.
pub fn worded(item: impl Serialize) -> Value {
    let mut item = json!(item);
    let reason = item["reason"].as_str().map(|english| LANGUAGE.get().say_of_column(english));
    if let Some(message) = reason.or(item["error"].as_str().map(say)) {
        item["message"] = message.into();
    }
    if let Some(Value::Array(changes)) = item.get_mut("sample_changes") {
        changes.iter_mut().for_each(|change| *change = worded(change.take()));
    }
    item
}

pub fn problem(problem: &Problem) -> Value {
    let message = LANGUAGE.get().word(problem);
    json!({ "pipeline": problem.pipeline, "setting": problem.setting, "place": problem.place, "message": message })
}

pub fn problems(problems: &[Problem]) -> Value {
    problems.iter().map(problem).collect()
}

pub fn error(error: &Error) -> Value {
    worded(json!({ "error": error.to_string(), "problems": problems(error.problems()) }))
}

/// An answer that is not a success. Its `code` is for programs.
pub struct Failure {
    status: StatusCode,
    code: &'static str,
    error: Error,
}

impl Failure {
    pub fn new(status: StatusCode, code: &'static str, text: impl Into<String>) -> Self {
        Self { status, code, error: Error::failed(text) }
    }

    pub fn not_found(what: &str, name: impl std::fmt::Display) -> Self {
        Self::new(StatusCode::NOT_FOUND, "not_found", format!("there is no {what} \"{name}\""))
    }

    pub fn exists(what: &str, name: &str) -> Self {
        Self::new(StatusCode::CONFLICT, "exists", format!("there is already {what} called \"{name}\""))
    }
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        match error.kind() {
            ErrorKind::Invalid => Self { status: StatusCode::UNPROCESSABLE_ENTITY, code: "invalid", error },
            _ => Self { status: StatusCode::BAD_GATEWAY, code: "failed", error },
        }
    }
}

impl IntoResponse for Failure {
    fn into_response(self) -> Response {
        let mut body = error(&self.error);
        body["code"] = self.code.into();
        (self.status, Json(body)).into_response()
    }
}

/// A body of JSON, whatever its content type says.
pub struct Body<T>(pub T);

impl<S: Send + Sync, T: DeserializeOwned> FromRequest<S> for Body<T> {
    type Rejection = Failure;

    async fn from_request(request: Request, state: &S) -> Result<Self, Failure> {
        let bytes = Bytes::from_request(request, state).await;
        let bytes = bytes.map_err(|refusal| Failure::new(refusal.status(), "bad_request", refusal.body_text()))?;
        serde_json::from_slice(&bytes).map(Self).map_err(malformed)
    }
}

pub fn malformed(error: serde_json::Error) -> Failure {
    Failure::new(StatusCode::BAD_REQUEST, "bad_request", format!("the body is not valid: {error}"))
}
