//! Serves the page on loopback.

use super::guard::guard;
use super::push::Changes;
use super::site::{Reach, Site, Wanted};
use super::{act, look, start};
use crate::config::Project;
use crate::store::control::MAX_ORDER;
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

/// The longest that an ended run waits for an open page to take its copy.
const LAST_LOOK: Duration = Duration::from_secs(5);
/// For that copy to get through.
const DELIVERY: Duration = Duration::from_millis(200);
const WITHOUT_SCRIPTS: &str = "<p>This page needs JavaScript. \
    <code>flow report --format html</code> saves a run as a page that does not.</p>";

pub struct Server {
    pub link: String,
    site: Arc<Site>,
    changes: Arc<Changes>,
}

impl Server {
    /// It has a thread of its own, so that no request can hold a run up. Port 0 is any free one.
    pub fn start(project: Project, reach: Reach, port: u16) -> Result<Self> {
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, port))
            .with_context(|| format!("cannot listen on port {port}"))?;
        listener.set_nonblocking(true)?;
        let token = secret()?;
        let link = format!("http://{}/?token={token}", listener.local_addr()?);
        let site = Arc::new(Site::new(project, reach));
        let changes = Arc::new(Changes::new(site.clone()));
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
            .layer(DefaultBodyLimit::max(MAX_ORDER as usize))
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
        while self.site.owes_copy() && self.changes.is_heard() && ended.elapsed() < LAST_LOOK {
            std::thread::sleep(DELIVERY);
        }
        std::thread::sleep(DELIVERY);
    }
}

async fn view(
    State(site): State<Arc<Site>>,
    Path(view): Path<String>,
    Query(wanted): Query<Wanted>,
    Query(filter): Query<inbox::Filter>,
    Query(range): Query<log::Range>,
) -> Response {
    respond(move || look::look(&site, &view, &wanted, &filter, range)).await
}

fn acting<Body: DeserializeOwned + Send + 'static>(
    act: fn(&Site, &Wanted, Body) -> Result<Value>,
) -> MethodRouter<Arc<Site>> {
    post(
        move |State(site): State<Arc<Site>>, Query(wanted): Query<Wanted>, Json(body)| {
            respond(move || act(&site, &wanted, body))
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
