//! Headless Chromium, for timing the web view.

use crate::bench::{Bench, Running};
use serde_json::{Value, json};

pub struct Browser {
    session: String,
    pub driver: Running,
}

fn http() -> ureq::Agent {
    ureq::Agent::config_builder().proxy(None).build().into()
}

fn post(url: &str, body: Value) -> Value {
    let reply = http().post(url).send(body.to_string()).unwrap();
    serde_json::from_reader::<_, Value>(reply.into_body().into_reader()).unwrap()["value"].take()
}

impl Browser {
    pub fn start(bench: &Bench) -> Self {
        let (driver, port) =
            bench.start_until(&["chromedriver", "--port=0"], "successfully on port ");
        let url = format!("http://127.0.0.1:{}/session", port.trim_end_matches('.'));
        let flags = [
            "--headless",
            "--no-sandbox",
            "--disable-gpu",
            "--window-size=1400,900",
        ];
        let wish = json!({"alwaysMatch": {"goog:chromeOptions": {"args": flags}}});
        let opened = post(&url, json!({ "capabilities": wish }));
        Self {
            session: format!("{url}/{}", opened["sessionId"].as_str().unwrap()),
            driver,
        }
    }

    /// Loads the page anew.
    pub fn open(&self, url: &str) {
        for url in ["about:blank", url] {
            post(&format!("{}/url", self.session), json!({ "url": url }));
        }
    }

    /// Waits until a frame in which `condition` holds has been drawn. Gives the seconds since the
    /// page began to load, and since 1970.
    pub fn drawn(&self, condition: &str) -> [f64; 2] {
        let script = format!(
            "const done = () => arguments[0]([performance.now() / 1e3, Date.now() / 1e3]);
             const look = () => {condition} ? setTimeout(done) : requestAnimationFrame(look);
             requestAnimationFrame(look);"
        );
        let url = format!("{}/execute/async", self.session);
        serde_json::from_value(post(&url, json!({"script": script, "args": []}))).unwrap()
    }
}

impl Drop for Browser {
    fn drop(&mut self) {
        _ = http().delete(&self.session).call();
    }
}
