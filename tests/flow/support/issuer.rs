//! A token server whose refresh tokens work once, in front of a scripted model that only answers to
//! the latest access token. Programs reach it through a proxy that serves every host itself.

use super::model::{Hold, Model};
use super::{Agent, Background, Sandbox, wait_for};
use serde_json::{Value, json};
use std::sync::{Arc, Mutex};
use std::thread;
use tiny_http::{Header, Request, Response, Server};

const HOSTS: &str = "DNS:*.anthropic.com,DNS:*.claude.com,DNS:*.openai.com,DNS:chatgpt.com";
/// Ends the TLS of each tunnel, and passes what is in it to the port that it is given.
const PROXY: &str = r#"
const [fs, http, net, tls] = ["fs", "http", "net", "tls"].map(require);
const keys = { key: fs.readFileSync("../host.key"), cert: fs.readFileSync("../host.pem") };
process.on("uncaughtException", () => {});
const inside = tls.createServer(keys, (client) =>
  client.pipe(net.connect(process.argv[1], "127.0.0.1")).pipe(client));
const proxy = http.createServer((_, response) => response.writeHead(403).end());
proxy.on("connect", (_, client) => {
  client.write("HTTP/1.1 200 OK\r\n\r\n");
  inside.emit("connection", client);
});
proxy.listen(0, "127.0.0.1", () => console.log(proxy.address().port));
"#;

pub struct Issuer {
    server: Arc<Server>,
    state: Arc<Mutex<State>>,
    proxy: Option<Background>,
}

#[derive(Default)]
struct State {
    /// The number in the only tokens that work.
    refreshes: usize,
    is_expired: bool,
    /// How often a refresh token has come again after its use.
    reuses: usize,
    hold: Option<Hold>,
}

impl Issuer {
    pub fn start(model: &Model) -> Self {
        let issuer = Self {
            server: Arc::new(Server::http("127.0.0.1:0").unwrap()),
            state: Arc::default(),
            proxy: None,
        };
        let (server, state, model) = (issuer.server.clone(), issuer.state.clone(), model.url());
        thread::spawn(move || {
            for request in server.incoming_requests() {
                let (state, model) = (state.clone(), model.clone());
                thread::spawn(move || serve(request, &state, &model));
            }
        });
        issuer
    }

    /// Gives `sandbox` the real program with a subscription login, whose file says that it expires
    /// at that many milliseconds after 1970.
    pub fn log_in(&mut self, sandbox: Sandbox, agent: Agent, expiry: u64) -> Sandbox {
        let address = self.server.server_addr().to_ip().unwrap();
        let url = format!("http://{address}");
        let sandbox = sandbox.real(agent, &url).system_programs(&["openssl"]);
        let new = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 2";
        sandbox.sh(&format!(
            "cd ..; {new} -subj /CN=authority -keyout ca.key -out bin/ca.pem
             {new} -subj /CN=host -keyout host.key -out host.pem -CA bin/ca.pem -CAkey ca.key \
               -addext 'subjectAltName={HOSTS}' -addext basicConstraints=CA:FALSE"
        ));
        let mut node = sandbox.command("node");
        node.args(["-e", PROXY, &address.port().to_string()]);
        let proxy = self.proxy.insert(sandbox.start(&mut node, b""));
        let port: u16 = wait_for("the proxy's port", || proxy.stdout().trim().parse().ok());
        let authority = sandbox.path("../bin/ca.pem").display().to_string();
        let sandbox = sandbox
            .env("HTTPS_PROXY", &format!("http://127.0.0.1:{port}"))
            .env("NO_PROXY", "127.0.0.1,localhost")
            .env("NODE_EXTRA_CA_CERTS", &authority)
            .env("SSL_CERT_FILE", &authority);
        let file = Self::login_file(agent);
        match agent {
            Agent::Claude => {
                let tokens = json!({"accessToken": "access-0", "refreshToken": "refresh-0", "expiresAt": expiry, "scopes": ["user:inference", "user:profile"], "subscriptionType": "max"});
                sandbox
                    .without_env("ANTHROPIC_API_KEY")
                    .without_env("ANTHROPIC_BASE_URL")
                    .file(file, json!({"claudeAiOauth": tokens}).to_string())
            }
            Agent::Codex => {
                // It refreshes unasked when this is more than a week ago.
                let expiry = jiff::Timestamp::from_millisecond(expiry as i64).unwrap();
                let last_refresh = expiry.min(jiff::Timestamp::now());
                let tokens = json!({"id_token": IDENTITY, "access_token": "access-0", "refresh_token": "refresh-0", "account_id": "account"});
                let login =
                    json!({"auth_mode": "chatgpt", "tokens": tokens, "last_refresh": last_refresh});
                let provider = json!({"name": "scripted", "base_url": format!("{url}/v1"), "requires_openai_auth": true, "wire_api": "responses", "request_max_retries": 0, "stream_max_retries": 1});
                sandbox
                    .codex_settings(json!({"model_providers": {"scripted": provider}}))
                    .file(file, login.to_string())
            }
            Agent::Opencode => {
                let tokens = json!({"type": "oauth", "access": "access-0", "refresh": "refresh-0", "expires": expiry});
                let config = json!({"autoupdate": false, "share": "disabled", "enabled_providers": ["openai"]});
                sandbox
                    .without_env("OPENCODE_DISABLE_DEFAULT_PLUGINS")
                    .env("OPENCODE_CONFIG_CONTENT", &config.to_string())
                    .file(file, json!({"openai": tokens}).to_string())
            }
            Agent::Gemini => panic!("its refresh token works any number of times"),
        }
    }

    pub fn login_file(agent: Agent) -> &'static str {
        match agent {
            Agent::Claude => "../home/.claude/.credentials.json",
            Agent::Codex => "../home/.codex/auth.json",
            Agent::Gemini => "../home/.gemini/oauth_creds.json",
            Agent::Opencode => "../home/.local/share/opencode/auth.json",
        }
    }

    /// No access token works until the next refresh.
    pub fn expire(&self) {
        self.state.lock().unwrap().is_expired = true;
    }

    /// A refresh uses up its token at once, and gets its answer when `hold` is released.
    pub fn hold_answers(&self, hold: &Hold) {
        self.state.lock().unwrap().hold = Some(hold.clone());
    }

    pub fn refreshes(&self) -> usize {
        self.state.lock().unwrap().refreshes
    }

    pub fn reuses(&self) -> usize {
        self.state.lock().unwrap().reuses
    }
}

impl Drop for Issuer {
    fn drop(&mut self) {
        self.server.unblock();
    }
}

/// A JSON Web Token that only names a user. Without one, Codex takes a refresh for a change of account.
const IDENTITY: &str =
    "e30.eyJodHRwczovL2FwaS5vcGVuYWkuY29tL2F1dGgiOnsidXNlcl9pZCI6InVzZXIifX0.e30";

fn serve(mut request: Request, state: &Mutex<State>, model: &str) {
    let mut body = Vec::new();
    _ = request.as_reader().read_to_end(&mut body);
    let path = request.url().split('?').next().unwrap_or_default();
    let (status, kind, text) = if path.ends_with("/oauth/token") {
        let (status, answer) = refresh(&String::from_utf8_lossy(&body), state);
        (status, "application/json", answer.to_string())
    } else if let Some(api) = ["messages", "responses"]
        .iter()
        .find(|api| path.ends_with(*api))
    {
        if is_admitted(&request, state) {
            let mut reply = ureq::post(format!("{model}/v1/{api}")).send(&body).unwrap();
            let text = reply.body_mut().read_to_string().unwrap();
            (200, "text/event-stream", text)
        } else {
            let error =
                json!({"type": "authentication_error", "message": "OAuth token has expired"});
            let text = json!({"type": "error", "error": error}).to_string();
            (401, "application/json", text)
        }
    } else {
        (404, "application/json", "{}".into())
    };
    let response = Response::from_string(text)
        .with_status_code(status)
        .with_header(Header::from_bytes("Content-Type", kind).unwrap());
    // The agent may have been stopped meanwhile.
    _ = request.respond(response);
}

fn is_admitted(request: &Request, state: &Mutex<State>) -> bool {
    let state = state.lock().unwrap();
    let latest = format!("Bearer access-{}", state.refreshes);
    let mut headers = request.headers().iter();
    !state.is_expired && headers.any(|header| header.value == *latest)
}

fn refresh(body: &str, state: &Mutex<State>) -> (u16, Value) {
    let mut state = state.lock().unwrap();
    if !body.contains("refresh-") {
        return (400, json!({"error": "invalid_request"}));
    }
    if !body.contains(&format!("refresh-{}", state.refreshes)) {
        state.reuses += 1;
        return (400, json!({"error": "invalid_grant"}));
    }
    state.refreshes += 1;
    state.is_expired = false;
    let (number, hold) = (state.refreshes, state.hold.clone());
    drop(state);
    hold.inspect(Hold::wait);
    let tokens = json!({"access_token": format!("access-{number}"), "refresh_token": format!("refresh-{number}"), "id_token": IDENTITY, "expires_in": 28_800, "scope": "user:inference user:profile"});
    (200, tokens)
}
