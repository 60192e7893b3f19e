//! The wire between a worker and a server, for a test to cut or to meter.

use std::io::{Read, Write};
use std::net::{SocketAddr, TcpListener, TcpStream};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};
use std::thread;

pub struct Relay {
    pub address: SocketAddr,
    wire: Arc<Wire>,
}

#[derive(Default)]
struct Wire {
    is_cut: AtomicBool,
    carried: AtomicUsize,
}

impl Relay {
    pub fn to(server: SocketAddr) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let relay = Self {
            address: listener.local_addr().unwrap(),
            wire: Arc::default(),
        };
        let wire = relay.wire.clone();
        thread::spawn(move || {
            for near in listener.incoming().flatten() {
                let Ok(far) = TcpStream::connect(server) else {
                    continue;
                };
                wire.clone().carry(&near, &far);
                wire.clone().carry(&far, &near);
            }
        });
        relay
    }

    /// Neither side is told, as when a cable is pulled.
    pub fn cut(&self) {
        self.wire.is_cut.store(true, SeqCst);
    }

    /// In both directions.
    pub fn bytes_carried(&self) -> usize {
        self.wire.carried.load(SeqCst)
    }
}

impl Wire {
    fn carry(self: Arc<Self>, from: &TcpStream, to: &TcpStream) {
        let (mut from, mut to) = (from.try_clone().unwrap(), to.try_clone().unwrap());
        thread::spawn(move || {
            let mut buffer = [0; 16 << 10];
            while let Ok(size @ 1..) = from.read(&mut buffer) {
                if !self.is_cut.load(SeqCst) {
                    self.carried.fetch_add(size, SeqCst);
                    _ = to.write_all(&buffer[..size]);
                }
            }
        });
    }
}
