//! Serves the page on loopback, to whoever has the link.

use super::{data, page, secret};
use crate::model::RunStatus;
use crate::store::control::Order;
use crate::store::{Run, Runs};
use anyhow::{Context, Result, anyhow, ensure};
use axum::extract::{Path, Query, Request, State};
use axum::http::{HeaderValue, StatusCode, header};
use axum::middleware::{self, Next};
use axum::response::{Html, IntoResponse, Response};
use axum::routing::{get, post};
use axum::{Json, Router};
use serde::Deserialize;
use serde_json::Value;
use std::net::{Ipv4Addr, TcpListener};
use std::sync::{Arc, Mutex, PoisonError};
use std::time::{Duration, Instant};

/// Older runs are left to `flow runs`.
const MAX_LISTED: usize = 100;
/// The longest that an ended run waits for an open page to take its copy.
const LAST_LOOK: Duration = Duration::from_secs(5);
/// For that copy to get through.
const DELIVERY: Duration = Duration::from_millis(200);

/// Gives an order to a run, and says whether a process has taken it.
pub type Deliver = fn(&Run, Order) -> Result<bool>;

pub struct Server {
    pub link: String,
    site: Arc<Site>,
}

struct Site {
    runs: Runs,
    token: String,
    deliver: Deliver,
    /// When a page last asked about a run, unless it has since taken the whole.
    last_look: Mutex<Option<Instant>>,
}

#[derive(Deserialize)]
struct Wanted {
    #[serde(default)]
    run: String,
    #[serde(default)]
    step: String,
}

impl Server {
    /// It has a thread of its own, so that no request can hold a run up. Port 0 is any free one.
    pub fn start(runs: Runs, port: u16, deliver: Deliver) -> Result<Self> {
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, port))
            .with_context(|| format!("cannot listen on port {port}"))?;
        listener.set_nonblocking(true)?;
        let site = Arc::new(Site {
            runs,
            token: secret()?,
            deliver,
            last_look: Mutex::default(),
        });
        let link = format!("http://{}/?token={}", listener.local_addr()?, site.token);
        let router = Router::new()
            .route("/", get(Html(page(&Value::Null)?)))
            .route("/api/order", post(order))
            .route("/api/{view}", get(look))
            .layer(middleware::from_fn_with_state(site.clone(), guard))
            .with_state(site.clone());
        let runtime = tokio::runtime::Builder::new_current_thread()
            .enable_all()
            .build()?;
        std::thread::spawn(move || {
            runtime.block_on(async {
                axum::serve(tokio::net::TcpListener::from_std(listener)?, router).await
            })
        });
        Ok(Self { link, site })
    }

    /// Lets an open page see how the run has ended.
    pub fn linger(&self) {
        let ended = Instant::now();
        let last_look = || {
            *self
                .site
                .last_look
                .lock()
                .unwrap_or_else(PoisonError::into_inner)
        };
        let is_watched = || {
            last_look().is_some_and(|look| look.elapsed() < LAST_LOOK)
                && ended.elapsed() < LAST_LOOK
        };
        while is_watched() {
            std::thread::sleep(DELIVERY);
        }
        std::thread::sleep(DELIVERY);
    }
}

async fn guard(State(site): State<Arc<Site>>, request: Request, next: Next) -> Response {
    if let Err(refusal) = site.admit(&request) {
        return (StatusCode::FORBIDDEN, refusal.to_string()).into_response();
    }

    let mut response = next.run(request).await;
    let headers = [
        (header::CACHE_CONTROL, "no-store"),
        (header::X_FRAME_OPTIONS, "DENY"),
        (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
    ];
    response
        .headers_mut()
        .extend(headers.map(|(name, value)| (name, HeaderValue::from_static(value))));
    response
}

impl Site {
    fn admit(&self, request: &Request) -> Result<()> {
        // A header that is not text counts as empty, and so matches nothing.
        let header = |name| {
            request
                .headers()
                .get(name)
                .map(|value| value.to_str().unwrap_or_default())
        };
        // Any port will do, so that a tunnel works. Another name could be a web site's.
        let host = header(header::HOST).unwrap_or_default();
        ensure!(
            matches!(host.split(':').next(), Some("127.0.0.1" | "localhost")),
            "this is only served as 127.0.0.1 or localhost"
        );
        ensure!(
            header(header::ORIGIN).is_none_or(|origin| origin == format!("http://{host}")),
            "this is not for other sites"
        );
        let in_link = request
            .uri()
            .query()
            .and_then(|query| query.strip_prefix("token="))
            .filter(|_| request.uri().path() == "/");
        let given = header(header::AUTHORIZATION)
            .and_then(|value| value.strip_prefix("Bearer "))
            .or(in_link)
            .unwrap_or_default();
        // Takes as long however much of it is right.
        let difference = given
            .bytes()
            .zip(self.token.bytes())
            .fold(0, |difference, (ours, theirs)| difference | (ours ^ theirs));
        ensure!(
            given.len() == self.token.len() && difference == 0,
            "open the link that flow has printed"
        );
        Ok(())
    }

    fn look(&self, view: &str, wanted: &Wanted) -> Result<Value> {
        if view == "runs" {
            return Ok(self
                .runs
                .list()
                .iter()
                .rev()
                .take(MAX_LISTED)
                .map(data::listed)
                .collect());
        }
        let run = self.runs.find(Some(&wanted.run))?;
        let state = run.state()?;
        let note = |look| {
            *self
                .last_look
                .lock()
                .unwrap_or_else(PoisonError::into_inner) = look
        };
        match view {
            "run" => {
                if state.status == RunStatus::Running {
                    note(Some(Instant::now()));
                }
                Ok(data::run(&run, &state))
            }
            "step" => data::detail(
                &run,
                &state,
                state
                    .find(&wanted.step)
                    .context("the run has no such step")?,
                &run.logs(),
            ),
            "whole" => data::whole(&run, &state).inspect(|_| note(None)),
            "outcome" => data::outcome(&run, &state),
            _ => Err(anyhow!("there is no such view")),
        }
    }

    /// Gives what to tell the person.
    fn obey(&self, wanted: &Wanted, order: Order) -> Result<Value> {
        let run = self.runs.find(Some(&wanted.run))?;
        ensure!(
            matches!(order, Order::Answer { .. } | Order::Stop),
            "the page can only answer and stop"
        );
        let is_answer = matches!(order, Order::Answer { .. });
        let is_kept = !(self.deliver)(&run, order)? && is_answer;
        Ok(if is_kept {
            format!("The answer is kept. Go on with: flow resume {}", run.id)
        } else {
            String::new()
        }
        .into())
    }
}

async fn look(
    State(site): State<Arc<Site>>,
    Path(view): Path<String>,
    Query(wanted): Query<Wanted>,
) -> Response {
    respond(move || site.look(&view, &wanted)).await
}

async fn order(
    State(site): State<Arc<Site>>,
    Query(wanted): Query<Wanted>,
    Json(order): Json<Order>,
) -> Response {
    respond(move || site.obey(&wanted, order)).await
}

async fn respond(work: impl FnOnce() -> Result<Value> + Send + 'static) -> Response {
    match tokio::task::spawn_blocking(work)
        .await
        .unwrap_or_else(|error| Err(error.into()))
    {
        Ok(value) => Json(value).into_response(),
        Err(error) => (StatusCode::BAD_REQUEST, format!("{error:#}")).into_response(),
    }
}
