//! The web view. All but `routes` use headless Chromium.

mod answers;
mod comments;
mod day;
mod evidence;
mod history;
mod inbox;
mod liveness;
mod places;
mod review;
mod routes;
mod steadiness;
mod text;

use crate::support::browser::{Browser, http};
use crate::support::{Background, Sandbox, wait_for};
use indoc::indoc;
use serde_json::{Value, json};

const MARKUP: &str = "<script>document.title = 'pwned'</script> <img src=x onerror=alert(1)> \
    ![a](http://127.0.0.1:9/a) [b](javascript:alert(1))";
const ENTER: &str = "\u{e007}";
const TAB: &str = "\u{e004}";
const DOWN: &str = "\u{e015}";
const STATUS: &str = ".heading .pill";
const CHOICE: &str = ".reply button";

/// A plan, a gate, a change and a gate. The plan waits for `../go`.
fn project() -> Sandbox {
    let agent = indoc! {r#"
        env > $SANDBOX/env
        case $FLOW_STEP in
          plan) echo Thinking hard >&2; await go; echo "**Plan $FLOW_ATTEMPT**"; echo; cat $SANDBOX/markup ;;
          build) echo new > file ;;
        esac
    "#};
    let playbook = indoc! {r#"
        steps.plan = { role = "reader", prompt = "Plan" }
        steps.approval = { gate = "Build it?", needs = "plan", revise = "plan" }
        steps.build = { role = "worker", needs = "approval", prompt = "Build", edit = "file", accept = { run = "echo All is well" } }
        steps.ship = { gate = "Ship it?", needs = "build" }
    "#};
    let sandbox = Sandbox::new().agent(agent).file("../markup", MARKUP);
    sandbox.file("file", "old\n").job(playbook).git()
}

fn link(flow: &Background) -> String {
    wait_for("flow prints its link", || {
        let output = flow.stdout() + &flow.stderr();
        let mut words = output.split_whitespace();
        Some(
            words
                .find(|word| word.starts_with("http://127.0.0.1:"))?
                .into(),
        )
    })
}

/// `flow ui`. The runs that are live when the test ends are stopped.
struct Ui<'a> {
    sandbox: &'a Sandbox,
    server: Background,
    link: String,
}

impl Sandbox {
    fn ui(&self, flags: &[&str]) -> Ui<'_> {
        let server = self.spawn(&[&["ui"], flags].concat());
        Ui {
            sandbox: self,
            link: link(&server),
            server,
        }
    }

    fn latest_run(&self) -> String {
        self.status_so_far()["id"].as_str().unwrap().into()
    }

    /// The address of the latest run's saved report.
    fn saved_report(&self) -> String {
        let page = self.run(&["report", "--format", "html"]).code(0).stdout;
        self.write("../report.html", page);
        format!("file://{}", self.path("../report.html").display())
    }
}

impl Ui<'_> {
    /// A browser at this place, such as `run=ID`.
    fn browse(&self, place: &str) -> Browser {
        let browser = self.sandbox.browser();
        browser.open(&self.address(place));
        browser
    }

    fn browse_latest(&self, within: &str) -> Browser {
        self.browse(&format!("run={}{within}", self.sandbox.latest_run()))
    }

    fn address(&self, place: &str) -> String {
        format!("{}#{place}", self.link)
    }

    /// The route's address, and the header that admits a request.
    fn route(&self, route: &str) -> (String, String) {
        let (site, token) = self.link.split_once("/?token=").unwrap();
        (format!("{site}/api/{route}"), format!("Bearer {token}"))
    }

    #[track_caller]
    fn get(&self, route: &str) -> Value {
        let (url, bearer) = self.route(route);
        let mut response = http()
            .get(url)
            .header("Authorization", bearer)
            .call()
            .unwrap();
        let text = response.body_mut().read_to_string().unwrap();
        serde_json::from_str(&text).expect(&text)
    }

    /// A refusal is its text.
    fn post(&self, route: &str, body: Value) -> Result<Value, String> {
        let (url, bearer) = self.route(route);
        let request = http().post(url).header("Authorization", bearer);
        let mut response = request
            .content_type("application/json")
            .send(body.to_string())
            .unwrap();
        let text = response.body_mut().read_to_string().unwrap();
        match response.status().is_success() {
            true => Ok(serde_json::from_str(&text).unwrap()),
            false => Err(text),
        }
    }
}

impl Browser {
    fn resize(&self, width: u32, height: u32) -> &Self {
        let size =
            json!({"width": width, "height": height, "deviceScaleFactor": 1, "mobile": false});
        self.devtools("Emulation.setDeviceMetricsOverride", size)
            .wait_until(&format!("innerWidth == {width}"))
    }

    /// Waits until the element is what one sees at its own middle.
    #[track_caller]
    fn has_in_view(&self, selector: &str) -> &Self {
        self.wait_until(&format!(
            "(() => {{
                const node = document.querySelector({});
                const box = node?.getBoundingClientRect();
                return !!box && box.right <= innerWidth && node.scrollWidth <= Math.ceil(box.width)
                    && node.contains(document.elementFromPoint(box.x + box.width / 2, box.y + box.height / 2));
            }})()",
            json!(selector)
        ))
    }
}

impl Drop for Ui<'_> {
    fn drop(&mut self) {
        let runs = self.sandbox.run(&["runs", "--json"]).json();
        for run in runs
            .as_array()
            .unwrap()
            .iter()
            .filter(|run| run["status"] == "running")
        {
            self.sandbox.run(&["stop", run["id"].as_str().unwrap()]);
        }
    }
}
