//! Addresses for servers that bind their port themselves.

use std::net::{SocketAddr, TcpListener};
use std::sync::atomic::{AtomicU32, Ordering};

/// Gives an unused address on loopback that no other test gets. Its port lies below those of
/// `FLOW_PORT`, and below those that the system hands out, so nothing takes it before the server does.
pub fn free_address() -> SocketAddr {
    static TAKEN: AtomicU32 = AtomicU32::new(0);
    loop {
        // Two test programs that run at once start far apart.
        let number = std::process::id() % 100 * 100 + TAKEN.fetch_add(1, Ordering::Relaxed);
        let port = 10_000 + (number % 10_000) as u16;
        if let Ok(listener) = TcpListener::bind(("127.0.0.1", port)) {
            return listener.local_addr().unwrap();
        }
    }
}
