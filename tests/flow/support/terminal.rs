//! flow in a pseudo-terminal.

use super::{Sandbox, wait};
use rustix::pty::{self, OpenptFlags};
use rustix::termios::{Winsize, tcsetwinsize};
use std::fs::File;
use std::io::{Read, Write};
use std::os::unix::process::CommandExt;
use std::process::{Child, ExitStatus};
use std::sync::{Arc, Mutex};

pub struct Terminal {
    child: Child,
    keyboard: File,
    screen: Arc<Mutex<Vec<u8>>>,
    /// How much of the output has been expected so far.
    seen: usize,
}

impl Sandbox {
    pub fn in_terminal(&self, args: &[&str]) -> Terminal {
        let near = pty::openpt(OpenptFlags::RDWR | OpenptFlags::NOCTTY).unwrap();
        rustix::io::fcntl_setfd(&near, rustix::io::FdFlags::CLOEXEC).unwrap();
        pty::grantpt(&near)
            .and_then(|()| pty::unlockpt(&near))
            .unwrap();
        let name = pty::ptsname(&near, Vec::new()).unwrap();
        let flags =
            rustix::fs::OFlags::RDWR | rustix::fs::OFlags::NOCTTY | rustix::fs::OFlags::CLOEXEC;
        let far = rustix::fs::open(name.as_c_str(), flags, rustix::fs::Mode::empty()).unwrap();
        tcsetwinsize(
            &far,
            Winsize {
                ws_row: 24,
                ws_col: 80,
                ws_xpixel: 0,
                ws_ypixel: 0,
            },
        )
        .unwrap();

        let mut command = self.command("flow");
        command
            .args(args)
            .env("TERM", "xterm")
            .stdin(far.try_clone().unwrap())
            .stdout(far.try_clone().unwrap())
            .stderr(far);
        let take_terminal = || {
            rustix::process::setsid()?;
            Ok(rustix::process::ioctl_tiocsctty(rustix::stdio::stdin())?)
        };
        // SAFETY: it only makes two system calls.
        let child = unsafe { command.pre_exec(take_terminal) }.spawn().unwrap();

        let (keyboard, screen) = (File::from(near), Arc::<Mutex<Vec<u8>>>::default());
        let (mut output, shown) = (keyboard.try_clone().unwrap(), screen.clone());
        std::thread::spawn(move || {
            let mut buffer = [0; 4096];
            while let Ok(length @ 1..) = output.read(&mut buffer) {
                shown.lock().unwrap().extend(&buffer[..length]);
            }
        });
        Terminal {
            child,
            keyboard,
            screen,
            seen: 0,
        }
    }
}

impl Terminal {
    /// All that has been printed, escape sequences included.
    pub fn raw(&self) -> String {
        String::from_utf8_lossy(&self.screen.lock().unwrap()).into_owned()
    }

    /// Waits for `text` to be printed after what was last expected.
    #[track_caller]
    pub fn expect(&mut self, text: &str) -> &mut Self {
        let plain = || console::strip_ansi_codes(&self.raw()).into_owned();
        let Some(at) = wait::poll(|| plain().get(self.seen..)?.find(text)) else {
            panic!("{text:?} never came\n{}", plain())
        };
        self.seen += at + text.len();
        self
    }

    pub fn press(&mut self, keys: &str) -> &mut Self {
        self.keyboard.write_all(keys.as_bytes()).unwrap();
        self
    }

    #[track_caller]
    pub fn wait(&mut self) -> ExitStatus {
        wait::poll(|| self.child.try_wait().unwrap())
            .unwrap_or_else(|| panic!("it never ended\n{}", self.raw()))
    }
}

impl Drop for Terminal {
    fn drop(&mut self) {
        _ = self.child.kill();
        _ = self.child.wait();
    }
}
