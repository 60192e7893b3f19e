//! The first program inside the sandbox. It gives the job its variables and its way out to the
//! proxy, starts it, and ends as it does.

use super::variables::{JAVA_OPTIONS, NO_PROXIES, PROXIES};
use crate::process::mark;
use anyhow::{Context, Result, bail};
use signal_hook::consts::{SIGINT, SIGTERM};
use std::ffi::OsString;
use std::io::{self, BufRead, BufReader, ErrorKind, Write};
use std::net::{Ipv4Addr, Shutdown, TcpListener, TcpStream};
use std::os::unix::net::UnixStream;
use std::os::unix::process::ExitStatusExt;
use std::path::Path;
use std::process::Command;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::thread;

/// This argument makes flow the first program. The network and the job's command follow it.
pub const ARGUMENT: &str = "--confined";
/// Where a job finds flow, and the sockets that flow has opened for it.
pub const OWN_PROGRAM: &str = "/run/flow/flow";
pub const SOCKETS: &str = "/run/flow/sockets";
pub const PROXY_SOCKET: &str = "proxy";
pub(super) const VARIABLE_PREFIX: &str = "FLOW_INSIDE_";

const OPEN: &str = "open";

pub(super) fn arguments(relayed_ports: Option<&[u16]>) -> [String; 2] {
    let list = |ports: &[u16]| ports.iter().map(|port| format!("{port},")).collect();
    [ARGUMENT.into(), relayed_ports.map_or(OPEN.into(), list)]
}

/// Runs the job, and returns its exit status as a shell would.
pub fn serve(mut arguments: impl Iterator<Item = OsString>) -> Result<u8> {
    let (Some(network), Some(program)) = (arguments.next(), arguments.next()) else {
        bail!("a network and a program must follow")
    };
    // The job gets these signals too. It would inherit ignoring them, but not a handler.
    for signal in [SIGINT, SIGTERM] {
        signal_hook::flag::register(signal, Arc::new(AtomicBool::new(false)))?;
    }
    let mut command = Command::new(&program);
    command.args(arguments).env_clear();
    for (name, value) in std::env::vars_os() {
        if let Some(own) = name
            .to_str()
            .and_then(|name| name.strip_prefix(VARIABLE_PREFIX))
        {
            command.env(own, value);
        } else if name == mark::VARIABLE {
            command.env(name, value);
        }
    }
    // Java looks up the home folder by the user's number, which root does not keep in the sandbox.
    // The tools split their options at spaces, so a home with one cannot be named.
    let home = jobs_variable("HOME").filter(|home| !home.contains(char::is_whitespace));
    let mut java_options = Vec::from_iter(home.map(|home| format!("-Duser.home={home}")));
    if network != OPEN {
        for port in network.to_string_lossy().split_terminator(',') {
            let port = port.parse()?;
            relay(
                port,
                Some(format!("CONNECT localhost:{port} HTTP/1.1\r\n\r\n")),
            )?;
        }
        let port = relay(0, None)?;
        java_options.extend(java_proxy_options(port));
        let proxy = format!("http://127.0.0.1:{port}");
        command.envs(PROXIES.map(|name| (name, &proxy)));
        command.envs(NO_PROXIES.map(|name| (name, "localhost,127.0.0.1,::1")));
    }
    for name in JAVA_OPTIONS {
        let options = jobs_variable(name).into_iter().chain(java_options.clone());
        command.env(name, Vec::from_iter(options).join(" "));
    }
    match command.status() {
        Ok(status) => Ok(status.code().unwrap_or(128 + status.signal().unwrap_or(0)) as u8),
        Err(error) => {
            writeln!(
                io::stderr(),
                "cannot run {} in the sandbox: {error}",
                program.display()
            )?;
            Ok(if error.kind() == ErrorKind::NotFound {
                127
            } else {
                126
            })
        }
    }
}

fn jobs_variable(name: &str) -> Option<String> {
    std::env::var(format!("{VARIABLE_PREFIX}{name}")).ok()
}

fn java_proxy_options(port: u16) -> [String; 3] {
    let proxy = |scheme| format!("-D{scheme}.proxyHost=127.0.0.1 -D{scheme}.proxyPort={port}");
    // Since 3.9, Maven ignores Java's own proxy unless it is told otherwise.
    let of_maven = "-Daether.connector.http.useSystemProperties=true";
    [proxy("http"), proxy("https"), of_maven.into()]
}

/// Passes each connection to a loopback port on to flow's proxy, after sending `request` if there
/// is one. Returns the port, which the system picks if `port` is 0.
fn relay(port: u16, request: Option<String>) -> Result<u16> {
    let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, port))
        .with_context(|| format!("cannot listen on port {port} in the sandbox"))?;
    let port = listener.local_addr()?.port();
    thread::spawn(move || {
        for client in listener.incoming().flatten() {
            let request = request.clone();
            // If this fails, the client sees its connection close.
            thread::spawn(move || _ = pass_on(client, request));
        }
    });
    Ok(port)
}

fn pass_on(mut client: TcpStream, request: Option<String>) -> io::Result<()> {
    let mut to_proxy = UnixStream::connect(Path::new(SOCKETS).join(PROXY_SOCKET))?;
    let mut from_proxy = BufReader::new(to_proxy.try_clone()?);
    if let Some(request) = request {
        to_proxy.write_all(request.as_bytes())?;
        let mut status = String::new();
        from_proxy.read_line(&mut status)?;
        from_proxy.skip_until(b'\n')?;
        if !status.contains(" 200 ") {
            return Ok(());
        }
    }
    let mut from_client = client.try_clone()?;
    thread::spawn(move || {
        _ = io::copy(&mut from_client, &mut to_proxy);
        to_proxy.shutdown(Shutdown::Write)
    });
    let copied = io::copy(&mut from_proxy, &mut client);
    client.shutdown(Shutdown::Both)?;
    copied.map(drop)
}
