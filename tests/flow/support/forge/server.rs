//! Answers the real `gh` on a socket in the sandbox, or the real `glab` on loopback.

use crate::support::Sandbox;
use serde_json::{Value, json};
use std::collections::HashMap;
use std::sync::{Arc, Mutex};
use tiny_http::{Header, Request, Response};

const TOKEN: &str = "dummy";

#[derive(Default)]
struct Site {
    /// By method and path. A key with a query fits a request whose query holds that text.
    answers: HashMap<String, Value>,
    /// Each request's method and URL, and its body.
    heard: Vec<(String, Value)>,
}

pub struct Server {
    http: Arc<tiny_http::Server>,
    site: Arc<Mutex<Site>>,
}

impl Server {
    /// Makes `origin` seem to be `acme/shop` on `host`. All that `gh` sends goes to the socket.
    pub fn github(sandbox: Sandbox, host: &str) -> (Sandbox, Self) {
        let socket = sandbox.path("../github.sock");
        let server = Self::start(tiny_http::Server::http_unix(&socket).unwrap());
        server.answer(
            "POST graphql?viewer",
            json!({ "data": { "viewer": { "login": "tester" } } }),
        );
        server.answer("GET ", json!({}));
        server.answer("GET rate_limit", json!({}));
        let config = format!("version: 1\nhttp_unix_socket: {}\n", socket.display());
        let sandbox = seeming_on(sandbox, host)
            .tools(&["gh"])
            .file("../home/.config/gh/config.yml", config)
            .env("GH_HOST", host)
            .env("GH_TOKEN", TOKEN)
            .env("GH_ENTERPRISE_TOKEN", TOKEN)
            .env("GH_TELEMETRY", "false")
            .env("GH_NO_UPDATE_NOTIFIER", "1");
        (sandbox, server)
    }

    /// The same for `glab` and `gitlab.test`.
    pub fn gitlab(sandbox: Sandbox) -> (Sandbox, Self) {
        let server = Self::start(tiny_http::Server::http("127.0.0.1:0").unwrap());
        server.answer("GET user", json!({ "username": "tester" }));
        let config = format!(
            "host: gitlab.test\nhosts:\n  gitlab.test:\n    token: {TOKEN}\n    \
             api_protocol: http\n    api_host: {}\n",
            server.http.server_addr()
        );
        let sandbox = seeming_on(sandbox, "gitlab.test")
            .tools(&["glab"])
            .file("../home/.config/glab-cli/config.yml", config)
            .env("GLAB_SEND_TELEMETRY", "false")
            .env("GLAB_CHECK_UPDATE", "false");
        sandbox.sh("chmod 600 ../home/.config/glab-cli/config.yml");
        (sandbox, server)
    }

    fn start(http: tiny_http::Server) -> Self {
        let server = Self {
            http: Arc::new(http),
            site: Arc::default(),
        };
        let http = server.http.clone();
        let site = server.site.clone();
        std::thread::spawn(move || {
            for request in http.incoming_requests() {
                site.lock().unwrap().serve(request);
            }
        });
        server
    }

    /// `request` is such as `GET user`. With an answer for `…?page=2`, the first page links to it.
    pub fn answer(&self, request: &str, body: Value) {
        self.site
            .lock()
            .unwrap()
            .answers
            .insert(request.into(), body);
    }

    /// The bodies of the requests that began so.
    pub fn heard(&self, request: &str) -> Vec<Value> {
        let site = self.site.lock().unwrap();
        let fitting = site
            .heard
            .iter()
            .filter(|(line, _)| line.starts_with(request));
        fitting.map(|(_, body)| body.clone()).collect()
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        self.http.unblock();
    }
}

impl Site {
    fn serve(&mut self, mut request: Request) {
        let url = request.url().to_owned();
        let prefixes = ["/api/v3/", "/api/v4/", "/api/", "/"];
        let short = prefixes.iter().find_map(|prefix| url.strip_prefix(prefix));
        let line = format!("{} {}", request.method(), short.unwrap());
        let body: Value = serde_json::from_reader(request.as_reader()).unwrap_or_default();
        let (path, mut query) = line.split_once('?').unwrap_or((&line, ""));
        // `gh auth status` takes no other fields than those that it has asked for.
        if body["query"]
            .as_str()
            .is_some_and(|text| text.contains("viewer"))
        {
            query = "viewer";
        }
        let for_query = query
            .split('&')
            .find_map(|pair| self.answers.get(&format!("{path}?{pair}")));
        let header = |name: &'static str| {
            let found = request
                .headers()
                .iter()
                .find(|header| header.field.equiv(name));
            found.map_or("", |header| header.value.as_str())
        };
        let is_known = ["authorization", "private-token"]
            .iter()
            .any(|name| header(name).ends_with(TOKEN));
        let (status, answer) = match for_query.or(self.answers.get(path)) {
            _ if !is_known => (401, json!({ "message": "Bad credentials" })),
            Some(answer) => (200, answer.clone()),
            None => (404, json!({ "message": "Not Found" })),
        };
        let mut headers = vec![
            ("content-type", "application/json".to_owned()),
            ("connection", "close".to_owned()),
        ];
        if for_query.is_none() && self.answers.contains_key(&format!("{path}?page=2")) {
            let page = url.split('?').next().unwrap();
            let next = format!("<http://{}{page}?page=2>; rel=\"next\"", header("host"));
            headers.push(("link", next));
        }
        let mut response = Response::from_data(answer.to_string()).with_status_code(status);
        for (name, value) in headers {
            response.add_header(Header::from_bytes(name, value).unwrap());
        }
        self.heard.push((line, body));
        _ = request.respond(response);
    }
}

/// git itself still goes to `../origin.git`.
fn seeming_on(sandbox: Sandbox, host: &str) -> Sandbox {
    let url = format!("git@{host}:acme/shop.git");
    sandbox.sh(&format!(
        "git config --global url.$SANDBOX/origin.git.insteadOf {url}
        git remote set-url origin {url}"
    ));
    sandbox
}
