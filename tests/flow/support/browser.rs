//! Headless Chromium, driven through WebDriver.

use super::{Background, Sandbox, wait_for};
use serde_json::{Value, json};
use std::process::Command;

pub struct Browser {
    session: String,
    _driver: Background,
}

/// A client that only talks to loopback, and takes a refusal as an answer.
pub fn http() -> ureq::Agent {
    ureq::Agent::config_builder()
        .proxy(None)
        .http_status_as_error(false)
        .build()
        .into()
}

fn post(url: &str, body: &Value) -> Value {
    let text = http()
        .post(url)
        .send(body.to_string())
        .unwrap()
        .body_mut()
        .read_to_string()
        .unwrap();
    serde_json::from_str::<Value>(&text).unwrap()["value"].take()
}

impl Sandbox {
    pub fn browser(&self) -> Browser {
        let mut command =
            Command::new(which::which("chromedriver").expect("chromedriver is installed"));
        command
            .arg("--port=0")
            .env_clear()
            .env("PATH", "/usr/bin:/bin")
            .env("HOME", self.path("../home"))
            .current_dir("/");
        let driver = self.start(&mut command, b"");
        let port = wait_for("the driver listens", || {
            Some(
                driver
                    .stdout()
                    .split_once("successfully on port ")?
                    .1
                    .split_once('.')?
                    .0
                    .to_owned(),
            )
        });
        let flags = [
            "--headless",
            "--no-sandbox",
            "--disable-gpu",
            "--disable-dev-shm-usage",
            "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
            "--window-size=1400,900",
        ];
        let url = format!("http://127.0.0.1:{port}/session");
        let opened = post(
            &url,
            &json!({"capabilities": {"alwaysMatch": {"goog:chromeOptions": {"args": flags}}}}),
        );
        Browser {
            session: format!(
                "{url}/{}",
                opened["sessionId"]
                    .as_str()
                    .unwrap_or_else(|| panic!("{opened}"))
            ),
            _driver: driver,
        }
    }
}

impl Browser {
    fn command(&self, path: &str, body: Value) -> Value {
        post(&format!("{}/{path}", self.session), &body)
    }

    pub fn open(&self, url: &str) -> &Self {
        self.command("url", json!({"url": url}));
        self
    }

    pub fn evaluate(&self, expression: &str) -> Value {
        self.command(
            "execute/sync",
            json!({"script": format!("return {expression}"), "args": []}),
        )
    }

    /// The element that fits `selector` and holds `text`.
    fn find(&self, selector: &str, text: &str) -> Option<String> {
        let found = self.evaluate(&format!(
            "[...document.querySelectorAll({})].find(one => one.textContent.includes({}))",
            json!(selector),
            json!(text)
        ));
        found["element-6066-11e4-a52e-4f735466cecf"]
            .as_str()
            .map(Into::into)
    }

    #[track_caller]
    pub fn sees(&self, selector: &str, text: &str) -> &Self {
        wait_for(&format!("{selector} shows {text:?}"), || {
            self.find(selector, text)
        });
        self
    }

    /// Tries again if the page has been redrawn meanwhile.
    #[track_caller]
    fn act(&self, selector: &str, text: &str, action: &str, body: &Value) -> &Self {
        let done = || {
            self.command(
                &format!("element/{}/{action}", self.find(selector, text)?),
                body.clone(),
            )
            .as_null()
        };
        wait_for(&format!("{selector} with {text:?} takes {action}"), done);
        self
    }

    #[track_caller]
    pub fn click(&self, selector: &str, text: &str) -> &Self {
        self.act(selector, text, "click", &json!({}))
    }

    #[track_caller]
    pub fn press(&self, selector: &str, text: &str, keys: &str) -> &Self {
        self.act(selector, text, "value", &json!({"text": keys}))
    }
}

impl Drop for Browser {
    fn drop(&mut self) {
        _ = http().delete(&self.session).call();
    }
}
