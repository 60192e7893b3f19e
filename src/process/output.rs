use std::io;
use tokio::io::AsyncReadExt;
use tokio::net::unix::pipe;

const CHUNK: usize = 16 * 1024;

pub(super) struct Output {
    pipe: Option<pipe::Receiver>,
    buffer: Vec<u8>,
}

impl Output {
    pub(super) fn new(reader: io::PipeReader) -> io::Result<Self> {
        Ok(Self {
            pipe: Some(pipe::Receiver::from_owned_fd(reader.into())?),
            buffer: Vec::with_capacity(CHUNK),
        })
    }

    pub(super) fn is_open(&self) -> bool {
        self.pipe.is_some()
    }

    pub(super) fn is_ready(&self) -> bool {
        self.pipe
            .as_ref()
            .is_some_and(|pipe| rustix::io::ioctl_fionread(pipe).is_ok_and(|bytes| bytes > 0))
    }

    pub(super) async fn next(&mut self) -> Option<&[u8]> {
        self.buffer.clear();
        let read = self.pipe.as_mut()?.read_buf(&mut self.buffer).await;
        if read.is_ok_and(|bytes| bytes > 0) {
            return Some(&self.buffer);
        }
        self.pipe = None;
        None
    }
}
