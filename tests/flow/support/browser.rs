//! Headless Chromium, driven through WebDriver.

use super::{Background, Sandbox, wait, wait_for};
use indoc::formatdoc;
use serde_json::{Value, json};
use std::process::Command;

const ELEMENT: &str = "element-6066-11e4-a52e-4f735466cecf";

/// The test fails at its end if the page has had an error.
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
            &json!({"capabilities": {"alwaysMatch": {
                "goog:chromeOptions": {"args": flags},
                "goog:loggingPrefs": {"browser": "SEVERE"},
                "timeouts": {"script": 300_000},
            }}}),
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

    pub fn back(&self) -> &Self {
        self.command("back", json!({}));
        self
    }

    pub fn reload(&self) -> &Self {
        self.command("refresh", json!({}));
        self
    }

    /// Opens a tab, and goes to it.
    pub fn new_tab(&self) -> &Self {
        let opened = self.command("window/new", json!({"type": "tab"}));
        self.command("window", json!({"handle": opened["handle"]}));
        self
    }

    /// Calls a method of the Chrome DevTools Protocol.
    #[track_caller]
    pub fn devtools(&self, method: &str, parameters: Value) -> &Self {
        let reply = self.command(
            "goog/cdp/execute",
            json!({"cmd": method, "params": parameters}),
        );
        assert!(reply["error"].is_null(), "{reply}");
        self
    }

    #[track_caller]
    pub fn evaluate(&self, expression: &str) -> Value {
        let script = json!({"script": format!("return {expression}"), "args": []});
        let value = self.command("execute/sync", script);
        assert!(value["stacktrace"].is_null(), "{}", value["message"]);
        value
    }

    #[track_caller]
    pub fn wait_until(&self, condition: &str) -> &Self {
        self.wait(condition, || {
            (self.evaluate(condition) == true).then_some(())
        });
        self
    }

    #[track_caller]
    fn wait<T>(&self, what: &str, probe: impl FnMut() -> Option<T>) -> T {
        let Some(found) = wait::poll(probe) else {
            let page =
                self.evaluate("location.hash + '\\n' + document.body.innerText.slice(0, 3000)");
            let page = page.as_str().unwrap_or_default().replace('\n', " | ");
            panic!("gave up waiting: {what}\n{page}\n{:?}", self.errors())
        };
        found
    }

    /// The text of each element that fits.
    pub fn texts(&self, selector: &str) -> Vec<String> {
        let all = format!("document.querySelectorAll({})", json!(selector));
        serde_json::from_value(self.evaluate(&format!("[...{all}].map(one => one.textContent)")))
            .unwrap()
    }

    /// The element that fits `selector` and holds `text`.
    fn find(&self, selector: &str, text: &str) -> Option<Value> {
        let found = self.evaluate(&format!(
            "[...document.querySelectorAll({})].find(one => one.textContent.includes({}))",
            json!(selector),
            json!(text)
        ));
        found[ELEMENT].is_string().then_some(found)
    }

    #[track_caller]
    pub fn sees(&self, selector: &str, text: &str) -> &Self {
        self.wait(&format!("{selector} shows {text:?}"), || {
            self.find(selector, text)
        });
        self
    }

    #[track_caller]
    pub fn sees_no(&self, selector: &str, text: &str) -> &Self {
        let is_gone = || self.find(selector, text).is_none().then_some(());
        self.wait(&format!("no {selector} shows {text:?}"), is_gone);
        self
    }

    /// Waits until it is there and enabled.
    #[track_caller]
    fn target(&self, selector: &str, text: &str) -> Value {
        let enabled = format!(":is({selector}):not(:disabled)");
        self.wait(&format!("{selector} with {text:?} can be used"), || {
            self.find(&enabled, text)
        })
    }

    /// It tries only once, as a person would.
    #[track_caller]
    fn act(&self, selector: &str, text: &str, action: &str, body: Value) -> &Self {
        let target = self.target(selector, text);
        let path = format!("element/{}/{action}", target[ELEMENT].as_str().unwrap());
        let reply = self.command(&path, body);
        assert!(
            reply.is_null(),
            "{selector} with {text:?}: {}",
            reply["message"]
        );
        self.settle()
    }

    #[track_caller]
    pub fn click(&self, selector: &str, text: &str) -> &Self {
        self.act(selector, text, "click", json!({}))
    }

    #[track_caller]
    pub fn press(&self, selector: &str, text: &str, keys: &str) -> &Self {
        self.act(selector, text, "value", json!({"text": keys}))
    }

    /// Sends keys to whatever has the focus.
    pub fn keys(&self, keys: &str) -> &Self {
        let stroke =
            |key: char| ["keyDown", "keyUp"].map(|kind| json!({"type": kind, "value": key}));
        self.perform("key", keys.chars().flat_map(stroke).collect())
    }

    #[track_caller]
    pub fn point_at(&self, selector: &str, text: &str) -> &Self {
        self.perform("pointer", vec![self.movement(selector, text, 0)])
    }

    /// Drags from the middle of an element to so many pixels left of that.
    #[track_caller]
    pub fn select(&self, selector: &str, text: &str, pixels: i32) -> &Self {
        let [down, up] =
            ["pointerDown", "pointerUp"].map(|kind| json!({"type": kind, "button": 0}));
        let [from, to] = [0, -pixels].map(|x| self.movement(selector, text, x));
        self.perform("pointer", vec![from, down, to, up])
    }

    #[track_caller]
    fn movement(&self, selector: &str, text: &str, x: i32) -> Value {
        let origin = self.target(selector, text);
        json!({"type": "pointerMove", "origin": origin, "x": x, "y": 0, "duration": 0})
    }

    /// Each is `pointerDown` or `pointerUp`, wherever the pointer is.
    pub fn mouse(&self, moves: &[&str]) -> &Self {
        let steps = moves.iter().map(|kind| json!({"type": kind, "button": 0}));
        self.perform("pointer", steps.collect())
    }

    /// Does what a turn of the wheel over an element does, and returns once the page has heard of it.
    ///
    /// The driver's own wheel is no use here. Chromium's compositor applies it to the last frame that
    /// it has drawn, which under load may be far behind the document, and then nothing moves.
    #[track_caller]
    pub fn scroll(&self, selector: &str, pixels: i32) -> &Self {
        self.sees(selector, "").evaluate(&formatdoc! {"
            new Promise((heard) => {{
                const pane = document.querySelector({selector});
                const {{ x, y, width, height }} = pane.getBoundingClientRect();
                const under = document.elementFromPoint(x + width / 2, y + height / 2);
                if (!pane.contains(under) || getComputedStyle(pane).overflowY != 'auto') throw Error('no wheel reaches it');
                under.dispatchEvent(new WheelEvent('wheel', {{ deltaY: {pixels}, bubbles: true }}));
                const before = pane.scrollTop;
                pane.scrollBy(0, {pixels});
                if (pane.scrollTop == before) throw Error('it cannot move that way');
                pane.addEventListener('scroll', () => heard(null), {{ once: true }});
            }})", selector = json!(selector)});
        self
    }

    /// Waits for the next frame. The driver does not wait for the `hashchange` that follows a click
    /// on a link, so the next action could otherwise find an element of the place that was left.
    fn settle(&self) -> &Self {
        self.evaluate("new Promise((done) => requestAnimationFrame(() => setTimeout(done)))");
        self
    }

    fn perform(&self, device: &str, actions: Vec<Value>) -> &Self {
        let source = json!({"type": device, "id": device, "actions": actions});
        let reply = self.command("actions", json!({"actions": [source]}));
        assert!(reply.is_null(), "{}", reply["message"]);
        self.settle()
    }

    /// Those of scripts and of the page's policy, and not those of requests.
    fn errors(&self) -> Vec<Value> {
        let log = self.command("se/log", json!({"type": "browser"}));
        let mut errors = log.as_array().cloned().unwrap_or_default();
        errors.retain(|entry| entry["source"] != "network");
        errors
    }
}

impl Drop for Browser {
    fn drop(&mut self) {
        let errors = (!std::thread::panicking()).then(|| self.errors());
        _ = http().delete(&self.session).call();
        let errors = errors.unwrap_or_default();
        assert!(errors.is_empty(), "{errors:#?}");
    }
}
