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
    /// Each is sent once, in place of the answer to the first request that has its method and path.
    interruptions: Vec<(String, Reply)>,
    /// The start of a path that names a repo which has moved, and what it is now.
    moved: Option<(String, String)>,
    /// Each request's method and URL, and its body.
    heard: Vec<(String, Value)>,
}

struct Reply {
    status: u16,
    headers: Vec<(&'static str, String)>,
    body: String,
}

impl Reply {
    fn new(status: u16, body: &Value) -> Self {
        Self {
            status,
            headers: vec![("content-type", "application/json".into())],
            body: body.to_string(),
        }
    }

    fn refusal(status: u16, message: &str) -> Self {
        Self::new(status, &json!({ "message": message }))
    }

    fn with(mut self, header: &'static str, value: &str) -> Self {
        self.headers.push((header, value.into()));
        self
    }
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
        server.answer("GET repos/acme/shop", json!({ "full_name": "acme/shop" }));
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
        let project = json!({ "id": 5, "path_with_namespace": "acme/shop" });
        server.answer("GET projects/acme%2Fshop", project);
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

    /// `request` is such as `GET user`. A list is given in pages, and a string as a log.
    pub fn answer(&self, request: &str, body: Value) {
        self.site
            .lock()
            .unwrap()
            .answers
            .insert(request.into(), body);
    }

    /// Changes the answer to a request, and gives what `change` does.
    pub fn change<T>(&self, request: &str, change: impl FnOnce(&mut Value) -> T) -> T {
        change(self.site.lock().unwrap().answers.get_mut(request).unwrap())
    }

    /// Answers only the next such request so.
    pub fn answer_once(&self, request: &str, body: Value) {
        let mut site = self.site.lock().unwrap();
        site.interruptions
            .push((request.into(), Reply::new(200, &body)));
    }

    /// Refuses the next such request. With a `wait`, the refusal is a secondary rate limit.
    pub fn refuse_once(&self, request: &str, status: u16, message: &str, wait: Option<&str>) {
        let mut reply = Reply::refusal(status, message);
        reply
            .headers
            .extend(wait.map(|seconds| ("retry-after", seconds.into())));
        let mut site = self.site.lock().unwrap();
        site.interruptions.push((request.into(), reply));
    }

    /// Leads reads of the path `from` on to `to`, and takes no write there.
    pub fn move_repo(&self, from: &str, to: &str) {
        self.site.lock().unwrap().moved = Some((from.into(), to.into()));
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
        let mut headers = request.headers().iter();
        let is_known = headers.any(|it| {
            (it.field.equiv("authorization") || it.field.equiv("private-token"))
                && it.value.as_str().ends_with(TOKEN)
        });
        let reply = match is_known {
            true => self.reply(&url, &line, &body),
            false => Reply::refusal(401, "Bad credentials"),
        };
        let mut response = Response::from_data(reply.body).with_status_code(reply.status);
        for (name, value) in reply
            .headers
            .into_iter()
            .chain([("connection", "close".into())])
        {
            response.add_header(Header::from_bytes(name, value).unwrap());
        }
        self.heard.push((line, body));
        _ = request.respond(response);
    }

    fn reply(&mut self, url: &str, line: &str, body: &Value) -> Reply {
        let is_gitlab = url.starts_with("/api/v4/");
        let (path, mut query) = line.split_once('?').unwrap_or((line, ""));
        if let Some((from, to)) = self.moved.as_ref().filter(|(from, _)| path.contains(from)) {
            let moved =
                |status| Reply::refusal(status, "Moved").with("location", &url.replace(from, to));
            return match (path.starts_with("GET"), is_gitlab) {
                (true, _) => moved(301),
                (false, false) => moved(307),
                (false, true) => Reply::refusal(405, "Non GET methods are not allowed"),
            };
        }
        if let Some(at) = self.interruptions.iter().position(|(it, _)| it == path) {
            return self.interruptions.remove(at).1;
        }
        let longest = if is_gitlab { 255 } else { 256 };
        if body["title"]
            .as_str()
            .is_some_and(|it| it.chars().count() > longest)
        {
            return Reply::refusal(if is_gitlab { 400 } else { 422 }, "title is too long");
        }
        // `gh auth status` takes no other fields than those that it has asked for.
        let asked = body["query"].as_str().unwrap_or_default();
        let mut fields = ["viewer", "userContentEdits", "reviewThreads"].into_iter();
        query = fields.find(|field| asked.contains(field)).unwrap_or(query);
        if let Some(comment) = self.keep_comment(path, body) {
            return Reply::new(200, &comment);
        }
        let mut pairs = query.split('&');
        let for_query = pairs.find_map(|pair| self.answers.get(&format!("{path}?{pair}")));
        match for_query.or(self.answers.get(path)) {
            None => Reply::refusal(404, "Not Found"),
            // GitHub keeps a job's log at another address.
            Some(Value::String(_)) if !is_gitlab && query != "signed" => {
                Reply::refusal(302, "Found").with("location", &format!("{url}?signed"))
            }
            Some(Value::String(log)) => Reply {
                status: 200,
                headers: vec![("content-type", "text/plain".into())],
                body: log.clone(),
            },
            Some(answer) => page_of(answer.clone(), url, if is_gitlab { 20 } else { 30 }),
        }
    }
}

impl Site {
    /// Adds a comment to the list that has its path, or edits one, unless the write has an answer.
    fn keep_comment(&mut self, request: &str, body: &Value) -> Option<Value> {
        let (method, path) = request.split_once(' ')?;
        let text = body["body"]
            .as_str()
            .filter(|_| !self.answers.contains_key(request))?;
        if method == "POST" {
            let comment = json!({
                "id": 1000 + self.heard.len(), "body": text, "created_at": "2020-01-02T00:00:00Z",
                "user": { "login": "tester" }, "author": { "username": "tester" },
            });
            if let Some(Value::Array(all)) = self.answers.get_mut(&format!("GET {path}")) {
                all.push(comment.clone());
            } else {
                let discussions = format!("GET {}/discussions", path.strip_suffix("/notes")?);
                let discussion = json!({ "id": "d", "individual_note": true, "notes": [comment] });
                self.answers
                    .get_mut(&discussions)?
                    .as_array_mut()?
                    .push(discussion);
            }
            return Some(comment);
        }
        let (list, id) = path.rsplit_once('/')?;
        let is_list = |key: &str| match method {
            "PATCH" => list.ends_with("/issues/comments") && key.ends_with("/comments"),
            _ => method == "PUT" && key == format!("GET {list}"),
        };
        let lists = self.answers.iter_mut().filter(|(key, _)| is_list(key));
        let mut comments = lists.filter_map(|(_, all)| all.as_array_mut()).flatten();
        let comment = comments.find(|it| it["id"].as_u64() == id.parse().ok())?;
        comment["body"] = text.into();
        Some(comment.clone())
    }
}

/// Cuts the answer's list down to the page that the URL asks for, and links to the next.
fn page_of(mut answer: Value, url: &str, usual_size: usize) -> Reply {
    let (place, query) = url.split_once('?').unwrap_or((url, ""));
    let number = |key: &str| {
        query
            .split('&')
            .find_map(|it| it.strip_prefix(key)?.parse::<usize>().ok())
    };
    let size = number("per_page=").unwrap_or(usual_size).min(100);
    let page = number("page=").unwrap_or(1);
    let mut has_more = false;
    for pointer in ["", "/check_runs", "/statuses"] {
        if let Some(Value::Array(list)) = answer.pointer_mut(pointer) {
            has_more = list.len() > page * size;
            *list = list
                .iter()
                .skip((page - 1) * size)
                .take(size)
                .cloned()
                .collect();
        }
    }
    let reply = Reply::new(200, &answer);
    let others = query.split('&').filter(|it| !it.starts_with("page="));
    let others: String = others.map(|pair| format!("&{pair}")).collect();
    let next = format!(
        "<http://forge.test{place}?page={}{others}>; rel=\"next\"",
        page + 1
    );
    if has_more {
        reply.with("link", &next)
    } else {
        reply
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
