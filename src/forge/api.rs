//! Calls `gh api` or `glab api`, which take the same flags.

use super::call;
use crate::process::{Job, Launcher};
use anyhow::Result;
use serde::de::DeserializeOwned;
use serde_json::Value;
use std::path::PathBuf;

pub struct Api {
    pub program: &'static str,
    pub host: String,
    pub dir: PathBuf,
    pub launcher: Launcher,
}

impl Api {
    pub async fn get<T: DeserializeOwned>(&self, path: &str) -> Result<T> {
        let output = self.request(path, &[], &[]).await?;
        call::value(&self.what(path), &output)
    }

    pub async fn pages<T: DeserializeOwned>(&self, path: &str) -> Result<Vec<T>> {
        let output = self.request(path, &["--paginate"], &[]).await?;
        call::values(&self.what(path), &output)
    }

    /// Gives the items of all pages as one list.
    pub async fn list<T: DeserializeOwned>(&self, path: &str) -> Result<Vec<T>> {
        let pages: Vec<Vec<T>> = self.pages(path).await?;
        Ok(pages.into_iter().flatten().collect())
    }

    /// `body` goes on standard input, where no text can pass for a flag or a file's name.
    pub async fn send<T: DeserializeOwned>(
        &self,
        method: &str,
        path: &str,
        body: &Value,
    ) -> Result<T> {
        let flags = [
            &format!("--method={method}"),
            "--header=Content-Type: application/json",
            "--input=-",
        ];
        let output = self
            .request(path, &flags, body.to_string().as_bytes())
            .await?;
        call::value(&self.what(path), &output)
    }

    /// Unlike a request, this sends no token to a host that the program does not know.
    pub async fn is_logged_in(&self) -> bool {
        let job = self.job(&["auth", "status"]);
        let said = call::output(&self.launcher, self.program, job, &[]).await;
        said.is_ok()
    }

    async fn request(&self, path: &str, flags: &[&str], input: &[u8]) -> Result<Vec<u8>> {
        let job = self.job(&[&["api", path], flags].concat());
        call::output(&self.launcher, &self.what(path), job, input).await
    }

    fn what(&self, path: &str) -> String {
        let without_query = path.split('?').next().unwrap_or(path);
        format!("`{} api {without_query}`", self.program)
    }

    fn job(&self, args: &[&str]) -> Job {
        let host = format!("--hostname={}", self.host);
        // The user's own settings could put colours into the JSON.
        let plain = [
            ("NO_COLOR", "1"),
            ("CLICOLOR_FORCE", "0"),
            ("GH_FORCE_TTY", ""),
        ];
        Job {
            program: self.program.into(),
            args: args.iter().map(ToString::to_string).chain([host]).collect(),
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
