//! flow's end of the connection to a keeper.

use super::keeper::{ARGUMENT, END, KeeperReply, RENEW, Renewal};
use crate::model::Login;
use crate::process::own_program;
use anyhow::{Context, Error, Result};
use std::os::fd::OwnedFd;
use std::path::{Path, PathBuf};
use std::process::Stdio;
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader, Lines};
use tokio::net::UnixStream;

/// A lent copy of the user's login, which lasts until the loan is ended or dropped.
pub struct Loan {
    file: PathBuf,
    keeper: Lines<BufReader<UnixStream>>,
}

impl Loan {
    pub async fn begin(login: &Login, copy: &Path) -> Result<Self> {
        let (own, keepers) = std::os::unix::net::UnixStream::pair()?;
        let mut keeper = own_program()?
            .arg(ARGUMENT)
            .arg(serde_json::to_string(login)?)
            .arg(std::path::absolute(copy)?)
            .current_dir("/")
            .stdin(OwnedFd::from(keepers))
            .stdout(Stdio::null())
            .stderr(Stdio::null())
            .spawn()?;
        std::thread::spawn(move || keeper.wait());
        own.set_nonblocking(true)?;
        let mut loan = Self {
            file: login.file.clone(),
            keeper: BufReader::new(UnixStream::from_std(own)?).lines(),
        };
        let begun = loan.answer().await;
        begun.with_context(|| format!("cannot copy the login in {}", login.file.display()))?;
        Ok(loan)
    }

    /// Renews a login that has been refused. This waits while another program is refreshing it.
    pub async fn renew(&mut self) -> Result<Renewal> {
        self.order(RENEW).await;
        let renewal = self.answer().await;
        renewal.with_context(|| format!("cannot refresh the login in {}", self.file.display()))
    }

    /// Returns once the user has every refreshed token, and the copy is gone.
    pub async fn end(mut self) -> Result<()> {
        self.order(END).await;
        // The answer to an order that was cancelled may come first.
        let mut last = None;
        while let Ok(Some(line)) = self.keeper.next_line().await {
            last = Some(line);
        }
        let file = self.file.display();
        let ended = parse(last).map(drop);
        ended.with_context(|| format!("cannot save the refreshed login in {file}"))
    }

    async fn order(&mut self, order: u8) {
        // If the keeper has gone, the missing answer says so.
        _ = self.keeper.get_mut().write_all(&[order]).await;
    }

    async fn answer(&mut self) -> Result<Renewal> {
        parse(self.keeper.next_line().await?)
    }
}

fn parse(line: Option<String>) -> Result<Renewal> {
    let line = line.context("the process that looks after it has been killed")?;
    serde_json::from_str::<KeeperReply>(&line)?.map_err(Error::msg)
}
