//! Reads a request as the proxy does, with no connection.

pub use super::packages::fuzz::mirrors;
use super::proxy::{destination, for_server};
use crate::model::covers_host;

pub fn request(head: &str) {
    let Some((host, port, is_tunnel)) = destination(head) else {
        return;
    };
    let address = format!("{host}:{port}");
    let name = host.trim_end_matches('.').to_ascii_lowercase();
    if covers_host("a.test:443", &address) {
        assert!(name == "a.test" && port == 443, "{address}");
    }
    if covers_host("*.a.test", &address) {
        assert!(name.ends_with(".a.test"), "{address}");
    }
    if !is_tunnel {
        // The connection ends with this request, and the server gets no login for a proxy.
        let passed_on = for_server(head).to_ascii_lowercase();
        let (_, headers) = passed_on.split_once("\r\n").unwrap();
        assert!(headers.starts_with("connection: close\r\n"), "{passed_on}");
        assert!(!headers.contains("\nproxy-"), "{passed_on}");
        assert!(!headers.contains("\nconnection:"), "{passed_on}");
    }
}
