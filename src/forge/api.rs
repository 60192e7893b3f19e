//! Calls a forge's API through `gh api`, `glab api` or `curl`, with paging and rate limits.

use super::call::{self, Ended};
use super::response::{Refusal, Response};
use crate::process::{Exit, Job, Launcher};
use anyhow::{Result, bail, ensure};
use serde_json::Value;
use std::cell::Cell;
use std::path::{Path, PathBuf};
use std::time::Duration;

pub const GH: &str = "gh";
pub const GLAB: &str = "glab";
pub const CURL: &str = "curl";

const MAX_PAGES: usize = 200;
/// Gitea gives at most so many items at once, unless it is set up otherwise.
const GITEA_PAGE: usize = 50;
const MAX_RETRIES: u32 = 3;
const MAX_WAIT: Duration = Duration::from_secs(300);
/// GitHub asks for a second between writes when there are many.
const WRITES_AT_ONCE: u32 = 5;

pub struct Api {
    pub program: &'static str,
    /// For `curl`, this is the whole address of the site.
    pub host: String,
    dir: PathBuf,
    launcher: Launcher,
    writes: Cell<u32>,
    /// The fuzzer's lines of the form `PART => OUTPUT`. With them, no program is started.
    #[cfg(any(test, feature = "fuzz"))]
    pub answers: Option<String>,
}

impl Api {
    pub fn new(program: &'static str, host: &str, dir: &Path, launcher: &Launcher) -> Self {
        Self {
            program,
            host: host.into(),
            dir: dir.into(),
            launcher: launcher.clone(),
            writes: Cell::new(0),
            #[cfg(any(test, feature = "fuzz"))]
            answers: None,
        }
    }

    pub async fn get(&self, path: &str) -> Result<Value> {
        self.json(path, &self.request("GET", path, None).await?)
    }

    /// Gives the items of all pages as one list.
    pub async fn list(&self, path: &str) -> Result<Vec<Value>> {
        self.list_at(path, "").await
    }

    /// The same, where each page has its items at a JSON `pointer`.
    pub async fn list_at(&self, path: &str, pointer: &str) -> Result<Vec<Value>> {
        self.pages(path, pointer, false).await
    }

    /// Reads until a page is empty, for a list that Gitea filters after it has cut the pages.
    pub async fn list_sparse(&self, path: &str) -> Result<Vec<Value>> {
        self.pages(path, "", true).await
    }

    async fn pages(&self, path: &str, pointer: &str, is_sparse: bool) -> Result<Vec<Value>> {
        let (path, filter) = path.split_once('?').unwrap_or((path, ""));
        let size = match self.program {
            CURL => format!("limit={GITEA_PAGE}"),
            _ => "per_page=100".into(),
        };
        let first = format!("{size}&{filter}");
        let first = first.trim_end_matches('&');
        let mut query = first.to_owned();
        let mut all = Vec::new();
        for next in 2..MAX_PAGES + 2 {
            let response = self
                .request("GET", &format!("{path}?{query}"), None)
                .await?;
            let page = self.json(path, &response)?;
            let page: Vec<Value> = page
                .pointer(pointer)
                .into_iter()
                .flat_map(items)
                .cloned()
                .collect();
            // Some of Gitea's lists ignore the page's number, and others give no link.
            if !page.is_empty() && all == page {
                return Ok(all);
            }
            let total = response.number("x-total-count").unwrap_or_default();
            let seems_cut = page.len() == GITEA_PAGE || total > (all.len() + page.len()) as u64;
            let may_go_on = self.program == CURL && !page.is_empty() && (is_sparse || seems_cut);
            all.extend(page);
            query = match response.next_query() {
                Some(query) => query.into(),
                None if may_go_on => format!("{first}&page={next}"),
                None => return Ok(all),
            };
        }
        bail!("{} has more than {MAX_PAGES} pages", self.what(path))
    }

    /// `body` goes on standard input, where no text can pass for a flag or a file's name.
    pub async fn send(&self, method: &str, path: &str, body: &Value) -> Result<Value> {
        let is_write = self.program == GH && path != "graphql";
        if is_write && self.writes.replace(self.writes.get() + 1) >= WRITES_AT_ONCE {
            self.pause(Duration::from_secs(1)).await;
        }
        self.json(path, &self.request(method, path, Some(body)).await?)
    }

    pub async fn download(&self, path: &str, file: &Path) -> Result<()> {
        #[cfg(any(test, feature = "fuzz"))]
        if let Some(ended) = self.answer(path, "") {
            return Ok(std::fs::write(file, ended.out)?);
        }
        let what = self.what(path);
        let with = async |flags: &[&str]| {
            call::download(&self.launcher, &what, self.job_for(path, flags), file).await
        };
        match self.program {
            CURL => with(&["--fail", "--location"]).await,
            // A newer `gh` prints no coloured log without this flag, and an older one lacks it.
            GH => match with(&["--allow-escape-sequences"]).await {
                Err(error) if error.to_string().contains("unknown flag") => with(&[]).await,
                done => done,
            },
            _ => with(&[]).await,
        }
    }

    /// Unlike a request, this sends no token to a host that the program does not know.
    pub async fn is_logged_in(&self) -> bool {
        let job = self.job(&["auth", "status", &format!("--hostname={}", self.host)]);
        let said = call::output(&self.launcher, self.program, job, &[]).await;
        said.is_ok()
    }

    /// Tries again only after a rate limit, since then the forge has surely done nothing.
    async fn request(&self, method: &str, path: &str, body: Option<&Value>) -> Result<Response> {
        let json = "Content-Type: application/json";
        let flags: &[&str] = match (self.program, body) {
            (CURL, None) => &["--include", "--location"],
            (CURL, Some(_)) => &["--include", "-X", method, "-H", json, "--data-binary", "@-"],
            (_, None) => &["--include"],
            (_, Some(_)) => &["--include", "-X", method, "-H", json, "--input=-"],
        };
        let input = body.map(Value::to_string).unwrap_or_default();
        let what = self.what(path);
        let mut tries = 0;
        loop {
            let Ended { exit, out, err } = self.call(path, flags, &input).await?;
            let response = Response::parse(&out);
            let status = response.status;
            if exit == Exit::Code(0) && status < 300 {
                return Ok(response);
            }
            let said = [&err, response.body.as_bytes()].join(&b'\n');
            let message = match status {
                ..300 => call::failure(&format!("{what} {exit}"), &said),
                _ => call::failure(&format!("{what} got HTTP {status}"), &said),
            };
            let Some(wait) = response.wait(tries) else {
                bail!(Refusal { status, message });
            };
            ensure!(
                tries < MAX_RETRIES && wait <= MAX_WAIT,
                "the forge's rate limit is reached, so try again in {}: {message}",
                humantime::format_duration(wait)
            );
            self.pause(wait).await;
            tries += 1;
        }
    }

    async fn call(&self, path: &str, flags: &[&str], input: &str) -> Result<Ended> {
        #[cfg(any(test, feature = "fuzz"))]
        if let Some(ended) = self.answer(path, input) {
            return Ok(ended);
        }
        let job = self.job_for(path, flags);
        call::run(&self.launcher, &self.what(path), job, input.as_bytes()).await
    }

    /// Gives the first of the `answers` whose part is in the request. A tab stands for a line's end.
    #[cfg(any(test, feature = "fuzz"))]
    fn answer(&self, path: &str, input: &str) -> Option<Ended> {
        let request = format!("{path} {input}");
        let lines = self.answers.as_ref()?.lines();
        let mut answers = lines.filter_map(|line| line.split_once(" => "));
        let found = answers.find(|(part, _)| request.contains(part));
        Some(Ended {
            exit: Exit::Code(0),
            out: found
                .map_or("[]", |(_, out)| out)
                .replace('\t', "\n")
                .into(),
            err: Vec::new(),
        })
    }

    async fn pause(&self, time: Duration) {
        // The wait ends early if the run is stopped, and the next job then does not start.
        _ = tokio::time::timeout(time, self.launcher.cancelled()).await;
    }

    fn json(&self, path: &str, response: &Response) -> Result<Value> {
        call::value(&self.what(path), response.body.as_bytes())
    }

    fn what(&self, path: &str) -> String {
        let path = path.split('?').next().unwrap_or(path);
        match self.program {
            CURL => format!("`curl {}/api/v1/{path}`", self.host),
            program => format!("`{program} api {path}`"),
        }
    }

    fn job_for(&self, path: &str, flags: &[&str]) -> Job {
        if self.program == CURL {
            let url = format!("{}/api/v1/{path}", self.host);
            let usual = [
                "--silent",
                "--show-error",
                "--netrc",
                "--globoff",
                "--url",
                &url,
            ];
            return self.job(&[&usual, flags].concat());
        }
        let host = format!("--hostname={}", self.host);
        self.job(&[&["api", path, &host], flags].concat())
    }

    fn job(&self, args: &[&str]) -> Job {
        // The user's own settings could put colours into the JSON.
        let plain = [
            ("NO_COLOR", "1"),
            ("CLICOLOR_FORCE", "0"),
            ("GH_FORCE_TTY", ""),
        ];
        Job {
            program: self.program.into(),
            args: args.iter().map(ToString::to_string).collect(),
            dir: self.dir.clone(),
            env: plain
                .map(|(name, value)| (name.into(), value.into()))
                .into(),
        }
    }
}

/// Escapes a part of a path or query. That also hides the programs' placeholders, such as `{repo}`.
pub fn encoded(text: &str) -> String {
    let encode = |byte: u8| match byte {
        b'-' | b'.' | b'_' => char::from(byte).to_string(),
        _ if byte.is_ascii_alphanumeric() => char::from(byte).to_string(),
        _ => format!("%{byte:02X}"),
    };
    text.bytes().map(encode).collect()
}

/// Reads a string of a response, in which a forge has `null` for an empty one.
pub fn text(value: &Value) -> String {
    value.as_str().unwrap_or_default().into()
}

/// Reads a string that may be missing or empty.
pub fn some_text(value: &Value) -> Option<String> {
    Some(text(value)).filter(|text| !text.is_empty())
}

pub fn items(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().into_iter().flatten()
}
