//! A scripted model on loopback, for real agent programs to talk to. Each API that it speaks is a file.

mod anthropic;
mod bedrock;
mod gemini;
mod openai;
mod script;
mod wire;

pub use script::{Hold, Move};

use script::{Action, Rule};
use serde_json::Value;
use std::io::Cursor;
use std::sync::{Arc, Mutex};
use std::thread;
use tiny_http::Server;

/// What every reply reports as used. Where the API has a cache, some of the input comes from it.
pub const INPUT_TOKENS: u64 = 1000;
pub const OUTPUT_TOKENS: u64 = 50;
const BRIEF_START: &str = "# You are the ";

type Response = tiny_http::Response<Cursor<Vec<u8>>>;

struct Api {
    path: &'static str,
    read: fn(&Value) -> Request,
    write: fn(&[Action], &Request) -> Response,
}

const APIS: [Api; 6] = [
    Api {
        path: "/invoke-with-response-stream",
        read: anthropic::read,
        write: bedrock::write,
    },
    // This is Anthropic's API on Vertex AI.
    Api {
        path: ":streamRawPredict",
        read: anthropic::read,
        write: anthropic::write,
    },
    Api {
        path: "/v1/messages",
        read: anthropic::read,
        write: anthropic::write,
    },
    Api {
        path: "/v1/responses",
        read: openai::read,
        write: openai::write_response,
    },
    Api {
        path: "/v1/chat/completions",
        read: openai::read,
        write: openai::write_chat,
    },
    Api {
        path: ":streamGenerateContent",
        read: gemini::read,
        write: gemini::write,
    },
];

/// What an agent program sent, in terms that every API shares.
#[derive(Clone, Debug, Default)]
pub struct Request {
    pub model: String,
    pub tools: Vec<String>,
    /// All of it, in the API's own terms.
    pub body: Value,
    /// Those of the whole conversation, oldest first.
    pub briefs: Vec<String>,
    /// Of the tool calls since the latest brief.
    pub results: Vec<ToolResult>,
    /// The program's own errand, which is no part of the conversation.
    is_aside: bool,
}

#[derive(Clone, Debug)]
pub struct ToolResult {
    pub text: String,
    pub failed: bool,
}

impl Request {
    pub fn brief(&self) -> &str {
        self.briefs.last().map_or("", String::as_str)
    }

    /// Whether `text` is anywhere in it: in the instructions, a tool or a message.
    pub fn mentions(&self, text: &str) -> bool {
        self.body.to_string().contains(text)
    }

    fn hear(&mut self, text: &str) {
        if text.starts_with(BRIEF_START) {
            self.briefs.push(text.into());
            self.results.clear();
        }
    }
}

pub struct Model {
    server: Arc<Server>,
    state: Arc<Mutex<State>>,
}

#[derive(Default)]
struct State {
    rules: Vec<Rule>,
    requests: Vec<Request>,
}

impl Model {
    pub fn start() -> Self {
        let model = Self {
            server: Arc::new(Server::http("127.0.0.1:0").unwrap()),
            state: Arc::default(),
        };
        let (server, state) = (model.server.clone(), model.state.clone());
        thread::spawn(move || {
            for request in server.incoming_requests() {
                let state = state.clone();
                thread::spawn(move || serve(request, &state));
            }
        });
        model
    }

    pub fn url(&self) -> String {
        format!("http://{}", self.server.server_addr())
    }

    /// Each request whose latest brief holds `text` gets the next move, whichever attempt it belongs to.
    /// The last move repeats, and the first rule that fits wins.
    pub fn when(&self, text: &str, moves: impl IntoIterator<Item = Move>) -> &Self {
        let text = text.to_owned();
        self.add(Rule::new(
            move |request| request.brief().contains(&text),
            moves,
        ))
    }

    /// The same for each request of a conversation that holds the message `text`.
    pub fn after_saying(&self, text: &str, moves: impl IntoIterator<Item = Move>) -> &Self {
        let quoted = Value::from(text).to_string();
        self.add(Rule::new(move |request| request.mentions(&quoted), moves))
    }

    /// The same for each request of a conversation in which flow has asked for the answer so far.
    pub fn once_cut_short(&self, moves: impl IntoIterator<Item = Move>) -> &Self {
        let is_asked = |request: &Request| request.mentions("You have no turns left");
        self.add(Rule::new(is_asked, moves))
    }

    fn add(&self, rule: Rule) -> &Self {
        self.state.lock().unwrap().rules.push(rule);
        self
    }

    pub fn step(&self, step: &str, moves: impl IntoIterator<Item = Move>) -> &Self {
        self.when(&heading(step), moves)
    }

    pub fn judge(&self, step: &str, moves: impl IntoIterator<Item = Move>) -> &Self {
        self.when(&format!("{BRIEF_START}judge of step {step}\n"), moves)
    }

    /// Whether any request so far has mentioned `text`, even one outside a run.
    pub fn has_heard(&self, text: &str) -> bool {
        let requests = &self.state.lock().unwrap().requests;
        requests.iter().any(|request| request.mentions(text))
    }

    /// What the agent of a step has sent so far.
    pub fn requests(&self, step: &str) -> Vec<Request> {
        let requests = &self.state.lock().unwrap().requests;
        requests
            .iter()
            .filter(|request| request.brief().contains(&heading(step)))
            .cloned()
            .collect()
    }

    #[track_caller]
    pub fn last_request(&self, step: &str) -> Request {
        self.requests(step)
            .pop()
            .expect("the step's agent asked the model")
    }
}

impl Drop for Model {
    fn drop(&mut self) {
        self.server.unblock();
    }
}

fn heading(step: &str) -> String {
    format!(" in step {step}\n")
}

fn serve(mut http: tiny_http::Request, state: &Mutex<State>) {
    let path = http.url().split('?').next().unwrap_or_default().to_owned();
    let api = APIS.iter().find(|api| path.ends_with(api.path));
    let response = match (api, serde_json::from_reader(http.as_reader())) {
        (Some(api), Ok(body)) => {
            let mut request = (api.read)(&body);
            request.body = body;
            if let Some((_, model)) = path.trim_end_matches(api.path).split_once("/models/") {
                request.model = model.into();
            }
            let next = state.lock().unwrap().next_move(&request);
            (api.write)(&next.when_released(), &request)
        }
        _ => Response::from_string("").with_status_code(404),
    };
    // The agent may have been stopped meanwhile.
    _ = http.respond(response);
}

impl State {
    fn next_move(&mut self, request: &Request) -> Move {
        if request.is_aside {
            return Move::say("A title");
        }
        self.requests.push(request.clone());
        self.rules
            .iter_mut()
            .find_map(|rule| rule.play(request))
            .unwrap_or_else(|| {
                Move::error(
                    400,
                    &format!(
                        "the script has no rule for {:?}",
                        request.brief().lines().next()
                    ),
                )
            })
    }
}
