//! A relay on loopback between accrue and a server, which breaks a connection when it is told to.

use std::collections::HashMap;
use std::io::{Read, Write};
use std::net::{Shutdown, SocketAddr, TcpListener, TcpStream};
use std::sync::{Arc, Mutex, MutexGuard};
use std::thread;
use std::time::Duration;

use crate::world::wait_until;

#[derive(Clone, Copy)]
pub enum Trap {
    /// Lets so many pieces of traffic through, and half of the next.
    Cut(usize),
    /// Hangs up on the client when it commits, and passes the commit on after this long.
    LoseReply(Duration),
}

#[derive(Default)]
pub struct Wire {
    /// Taken when it springs.
    pub trap: Option<Trap>,
    /// The pieces of traffic so far, on all connections and both ways.
    pub pieces: usize,
    /// The connections that a server has not yet closed.
    open: usize,
}

#[derive(Clone, Default)]
pub struct Proxy(Arc<Mutex<Wire>>);

impl Proxy {
    pub fn wire(&self) -> MutexGuard<'_, Wire> {
        self.0.lock().unwrap()
    }

    /// URLs that lead through the proxy, without TLS so that a commit can be seen. A path stays as it is.
    pub fn before<const N: usize>(&self, urls: [&str; N]) -> [String; N] {
        // One server must keep one address, by which a cluster is known.
        let mut addresses = HashMap::new();
        urls.map(|url| {
            let Some((account, place)) = url.rsplit_once('@') else { return url.to_owned() };
            let (server, path) = place.split_once('/').unwrap();
            let plain = match account.split(':').next().unwrap() {
                "postgres" => "?sslmode=disable",
                "mysql" => "?ssl-mode=disabled",
                "sqlserver" => "&Encrypt=no",
                _ => "",
            };
            format!("{account}@{}/{path}{plain}", addresses.entry(server).or_insert_with(|| self.listen(server)))
        })
    }

    fn listen(&self, server: &str) -> SocketAddr {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let address = listener.local_addr().unwrap();
        let (proxy, server) = (self.clone(), server.to_owned());
        thread::spawn(move || {
            for client in listener.incoming().flatten() {
                let Ok(server) = TcpStream::connect(&server) else { continue };
                proxy.wire().open += 1;
                let proxy = proxy.clone();
                thread::spawn(move || proxy.relay(&client, &server));
            }
        });
        address
    }

    /// Waits until the servers have acted on all that they were sent.
    pub fn drain(&self) {
        wait_until("the servers close their connections", || self.wire().open == 0);
    }

    fn relay(&self, client: &TcpStream, server: &TcpStream) {
        thread::scope(|scope| {
            scope.spawn(|| {
                self.pass(client, server, client, true);
                let _ = server.shutdown(Shutdown::Write);
            });
            self.pass(server, client, client, false);
            let _ = client.shutdown(Shutdown::Both);
            let _ = std::io::copy(&mut &*server, &mut std::io::sink());
        });
        self.wire().open -= 1;
    }

    fn pass(&self, mut from: &TcpStream, mut to: &TcpStream, client: &TcpStream, is_request: bool) {
        let _ = to.set_nodelay(true);
        let mut buffer = [0; 16 << 10];
        while let Ok(length @ 1..) = from.read(&mut buffer) {
            let (piece, mut wire) = (&buffer[..length], self.wire());
            wire.pieces += 1;
            let pieces = wire.pieces;
            let sprung = wire.trap.take_if(|trap| match *trap {
                Trap::Cut(after) => pieces > after,
                Trap::LoseReply(_) => is_request && commits(piece),
            });
            drop(wire);
            let _ = match sprung {
                None if to.write_all(piece).is_ok() => continue,
                None => Ok(()),
                Some(Trap::Cut(_)) => {
                    // What the server says to half a request must not get back.
                    let _ = is_request.then(|| client.shutdown(Shutdown::Both));
                    to.write_all(&piece[..length / 2])
                }
                Some(Trap::LoseReply(delay)) => {
                    let _ = client.shutdown(Shutdown::Both);
                    thread::sleep(delay);
                    to.write_all(piece)
                }
            };
            return;
        }
    }
}

/// Whether a request, in UTF-8 or UTF-16, has a statement that commits.
fn commits(request: &[u8]) -> bool {
    let text = String::from_utf8_lossy(request).replace('\0', "").to_lowercase();
    let words: Vec<&str> = text.split(|c: char| !c.is_ascii_alphabetic() && c != '_').collect();
    words.windows(2).any(|pair| pair[0] != "on" && pair[1] == "commit")
}
