//! An HTTP proxy that connects only to the allowed `hosts`. It is such a sandbox's only way out.

use crate::model::{covers_host, split_port};
use indexmap::IndexSet;
use std::cell::RefCell;
use std::io;
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::net::{TcpStream, UnixStream};

const MAX_HEAD: u64 = 64 << 10;
/// How many refused hosts are remembered.
const MAX_REFUSED: usize = 20;
const MAX_ADDRESS: usize = 260;

#[derive(Default)]
pub struct Proxy {
    pub allowed: RefCell<Vec<String>>,
    refused: RefCell<IndexSet<String>>,
}

impl Proxy {
    /// Returns the hosts that have been refused since the last call.
    pub fn take_refused(&self) -> Vec<String> {
        self.refused.take().into_iter().collect()
    }

    pub fn refused(&self) -> Vec<String> {
        self.refused.borrow().iter().cloned().collect()
    }

    /// Serves one connection, which stays with the host that it first asks for.
    pub async fn serve(&self, client: UnixStream) -> io::Result<()> {
        let mut client = BufReader::new(client);
        let mut head = String::new();
        let mut limited = (&mut client).take(MAX_HEAD);
        while !head.ends_with("\r\n\r\n") && limited.read_line(&mut head).await? > 0 {}
        let Some((host, port, is_tunnel)) = destination(&head) else {
            return refuse(client, "400 Bad Request", "this is no request for a proxy").await;
        };

        let address = format!("{host}:{port}");
        let is_allowed = |pattern: &String| covers_host(pattern, &address);
        if !self.allowed.borrow().iter().any(is_allowed) {
            if self.refused.borrow().len() < MAX_REFUSED {
                self.refused.borrow_mut().insert(host.into());
            }
            let why =
                format!("flow's sandbox does not allow {host}; add it to `hosts` under [sandbox]");
            return refuse(client, "403 Forbidden", &why).await;
        }
        let mut server = match TcpStream::connect(&address).await {
            Ok(server) => server,
            Err(error) => {
                return refuse(client, "502 Bad Gateway", &format!("{address}: {error}")).await;
            }
        };
        if is_tunnel {
            client.write_all(b"HTTP/1.1 200 OK\r\n\r\n").await?;
        } else {
            server.write_all(for_server(&head).as_bytes()).await?;
        }
        tokio::io::copy_bidirectional(&mut client, &mut server)
            .await
            .map(drop)
    }
}

/// Returns the host and the port that a request is for, and whether it asks for a tunnel.
pub(super) fn destination(head: &str) -> Option<(&str, u16, bool)> {
    let mut words = head.split(' ');
    let is_tunnel = words.next()? == "CONNECT";
    let target = words.next()?;
    let address = if is_tunnel {
        target
    } else {
        target.strip_prefix("http://")?.split('/').next()?
    };
    let (host, port) = split_port(address);
    let is_plain = |letter: char| letter.is_ascii_alphanumeric() || "-._[]:".contains(letter);
    let is_host = (1..MAX_ADDRESS).contains(&host.len()) && host.chars().all(is_plain);
    is_host.then_some((host, port.unwrap_or(80), is_tunnel))
}

/// Rewrites a plain request's head for the server. It names only the path, and closes the
/// connection, since the client's next request may be for another host.
pub(super) fn for_server(head: &str) -> String {
    let (first, headers) = head.split_once("\r\n").unwrap_or_default();
    let (method, rest) = first.split_once(" http://").unwrap_or_default();
    let path = rest.trim_start_matches(|letter| letter != '/' && letter != ' ');
    let slash = if path.starts_with('/') { "" } else { "/" };
    let is_for_server = |line: &&str| {
        let line = line.to_ascii_lowercase();
        !line.starts_with("connection:") && !line.starts_with("proxy-")
    };
    let headers: String = headers
        .split_inclusive('\n')
        .filter(is_for_server)
        .collect();
    format!("{method} {slash}{path}\r\nConnection: close\r\n{headers}")
}

async fn refuse(mut client: BufReader<UnixStream>, status: &str, why: &str) -> io::Result<()> {
    let length = why.len() + 1;
    let response = format!(
        "HTTP/1.1 {status}\r\nConnection: close\r\nContent-Length: {length}\r\n\r\n{why}\n"
    );
    client.write_all(response.as_bytes()).await
}
