//! Serves the page on loopback.

use super::guard::guard;
use super::push::ChangeFeed;
use super::site::{Selector, ServerScope, Site};
use super::{act, look, start};
use crate::config::Project;
use crate::store::control::MAX_INSTRUCTION_BYTES;
use crate::view::web::{document, inbox, log, secret};
use anyhow::{Context, Result};
use axum::extract::{DefaultBodyLimit, Path, Query, State};
use axum::http::StatusCode;
use axum::response::{Html, IntoResponse, Response};
use axum::routing::{MethodRouter, get, post};
use axum::{Json, Router, middleware};
use serde::de::DeserializeOwned;
use serde_json::Value;
use std::net::{Ipv4Addr, TcpListener};
use std::sync::Arc;
use std::time::{Duration, Instant};

/// The longest that an ended run waits for an open page to fetch a copy of the run.
const MAX_LINGER: Duration = Duration::from_secs(5);
/// The time that is allowed for that copy to reach the page.
const SEND_TIME: Duration = Duration::from_millis(200);
const WITHOUT_SCRIPTS: &str = "<p>This page needs JavaScript. \
    <code>flow report --format html</code> saves a run as a page that does not.</p>";

pub struct Server {
    pub link: String,
    site: Arc<Site>,
    changes: Arc<ChangeFeed>,
}

impl Server {
    /// Serves on a thread of its own, so that no request holds a run up. Port 0 picks a free port.
    pub fn start(project: Project, scope: ServerScope, port: u16) -> Result<Self> {
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, port))
            .with_context(|| format!("cannot listen on port {port}"))?;
        listener.set_nonblocking(true)?;
        let token = secret()?;
        let link = format!("http://{}/?token={token}", listener.local_addr()?);
        let site = Arc::new(Site::new(project, scope));
        let changes = Arc::new(ChangeFeed::new(site.clone()));
        let stream = {
            let changes = changes.clone();
            async move || changes.stream()
        };
        let router = Router::new()
            .route("/", get(Html(document(&Value::Null, WITHOUT_SCRIPTS)?)))
            .route("/api/events", get(stream))
            .route("/api/act", acting(act::act))
            .route("/api/start", acting(start::start))
            .route("/api/{view}", get(view))
            .layer(DefaultBodyLimit::max(MAX_INSTRUCTION_BYTES as usize))
            .layer(middleware::from_fn_with_state(token, guard))
            .with_state(site.clone());
        let runtime = tokio::runtime::Builder::new_current_thread()
            .enable_all()
            .build()?;
        std::thread::spawn(move || {
            runtime.block_on(async {
                axum::serve(tokio::net::TcpListener::from_std(listener)?, router).await
            })
        });
        Ok(Self {
            link,
            site,
            changes,
        })
    }

    /// Lets an open page see how the run has ended.
    pub fn linger(&self) {
        let ended = Instant::now();
        while self.site.is_copy_due()
            && self.changes.has_listeners()
            && ended.elapsed() < MAX_LINGER
        {
            std::thread::sleep(SEND_TIME);
        }
        std::thread::sleep(SEND_TIME);
    }
}

async fn view(
    State(site): State<Arc<Site>>,
    Path(view): Path<String>,
    Query(selector): Query<Selector>,
    Query(filter): Query<inbox::Filter>,
    Query(range): Query<log::Range>,
) -> Response {
    respond(move || look::look(&site, &view, &selector, &filter, range)).await
}

fn acting<Body: DeserializeOwned + Send + 'static>(
    act: fn(&Site, &Selector, Body) -> Result<Value>,
) -> MethodRouter<Arc<Site>> {
    post(
        move |State(site): State<Arc<Site>>, Query(selector): Query<Selector>, Json(body)| {
            respond(move || act(&site, &selector, body))
        },
    )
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
