use super::wire::{self, Ending, Instruction};
use super::{Mark, tree};
use std::io;
use std::os::unix::net::UnixStream;
use std::rc::Rc;
use tokio::io::{BufReader, Lines};
use tokio::net::unix::pipe;

/// flow's end of the line to one supervisor.
pub struct Connection {
    pub(super) owner: String,
    pub(super) number: u64,
    pub(super) orders: Rc<UnixStream>,
    pub(super) reports: Lines<BufReader<pipe::Receiver>>,
}

impl Connection {
    pub fn stop(&self) {
        // A dead supervisor shows in `report`.
        _ = wire::send(&self.orders, &Instruction::Stop, &[]);
    }

    /// Safe to cancel and call again.
    pub async fn report(&mut self) -> io::Result<Ending> {
        match self.reports.next_line().await? {
            Some(line) => Ok(serde_json::from_str(&line)?),
            None => {
                let survivors = tree::end_marked(Mark {
                    owner: &self.owner,
                    supervisor: Some(self.number),
                });
                let mut message = String::from("its supervisor was killed");
                if !survivors.is_empty() {
                    let ids = crate::text::some_of(survivors.iter().map(u32::to_string));
                    message += &format!(", and these of its processes will not end: {ids}");
                }
                Err(io::Error::other(message))
            }
        }
    }
}
