//! The calls that flow makes to Temporal. No other file knows its types.

use crate::model::Problem;
use anyhow::{Context, Result, bail};
use futures_util::future::BoxFuture;
use std::time::Duration;
use temporalio_client::errors::ClientConnectError;
use temporalio_client::grpc::WorkflowService;
use temporalio_client::tonic::{Code, Request, Response, Status};
use temporalio_client::{ClientOptions, Connection, RetryOptions};
use temporalio_common::protos::temporal::api::activity::v1::activity_execution_outcome::Value as Outcome;
use temporalio_common::protos::temporal::api::common::v1::{
    ActivityType, Payload, Payloads, RetryPolicy,
};
use temporalio_common::protos::temporal::api::enums::v1::{
    ActivityIdConflictPolicy, ActivityIdReusePolicy,
};
use temporalio_common::protos::temporal::api::taskqueue::v1::TaskQueue;
use temporalio_common::protos::temporal::api::workflowservice::v1 as api;

const KIND: &str = "flow-attempt";
/// The server demands some time limit. An attempt enforces its own.
const LONGEST_ACTIVITY: Duration = Duration::from_secs(30 * 24 * 60 * 60);
const SHORT_CALL: Duration = Duration::from_secs(20);
const LONG_POLL: Duration = Duration::from_secs(70);

/// A method of Temporal's API that takes the message `Q` and answers with `A`.
type Method<Q, A> = fn(&mut Connection, Request<Q>) -> BoxFuture<'_, Result<Response<A>, Status>>;

pub struct Server {
    connection: Connection,
    namespace: String,
    /// The server's host and port, for messages.
    pub address: String,
}

/// One named payload of Temporal's.
#[derive(Clone)]
pub struct ParcelItem {
    pub name: String,
    pub bytes: Vec<u8>,
}

#[derive(Debug)]
pub enum CallError {
    /// The server cannot be reached now, so the call is worth another try.
    Unreachable(String),
    /// The activity never was, has been forgotten, or is no longer this worker's.
    NotFound,
    Refused(String),
}

pub type Call<T> = Result<T, CallError>;

pub struct Activity<'a> {
    pub id: &'a str,
    pub queue: &'a str,
    pub input: &'a [ParcelItem],
    /// How long the activity may wait for a worker, and how long that worker may then be silent.
    pub queue_timeout: Option<Duration>,
    pub heartbeat_timeout: Duration,
}

#[derive(Default)]
pub struct ActivityState {
    /// A later `describe` that is given these two waits for a change.
    run_id: String,
    token: Vec<u8>,
    pub worker: Option<String>,
    pub heartbeat: Option<ParcelItem>,
    /// Once the activity has ended, this has its result or why there is none.
    pub end: Option<Result<Vec<ParcelItem>, String>>,
}

/// An activity that a worker has taken.
pub struct ActivityTask {
    token: Vec<u8>,
    pub id: String,
    pub input: Vec<ParcelItem>,
    pub heartbeat_timeout: Duration,
    /// How long it was in the queue, by the server's clock.
    pub waited: Duration,
}

impl Server {
    /// Reads Temporal's own variables and profiles. `identity` is what the server knows flow by.
    pub async fn connect(identity: &str) -> Result<Self> {
        let (mut options, client) = ClientOptions::load_from_config(Default::default()).context(
            "cannot read Temporal's settings; see its TEMPORAL_ variables and its profile",
        )?;
        options.identity = identity.into();
        options.retry_options = RetryOptions::no_retries();
        options.connect_timeout = Some(SHORT_CALL / 2);
        let target = &options.target;
        let address = format!(
            "{}:{}",
            target.host_str().unwrap_or_default(),
            target.port_or_known_default().unwrap_or(0)
        );
        let uses_tls = options.tls_options.is_some();
        let connection = match Connection::connect(options).await {
            Ok(connection) => connection,
            Err(ClientConnectError::SystemInfoCallError(status)) => {
                bail!(explain(&address, &status))
            }
            Err(error) => {
                let error = anyhow::Error::new(error);
                bail!(unreachable(
                    &address,
                    &error.root_cause().to_string(),
                    uses_tls
                ))
            }
        };
        let server = Self {
            connection,
            namespace: client.namespace,
            address,
        };
        server.check_namespace().await?;
        Ok(server)
    }

    async fn check_namespace(&self) -> Result<(), Problem> {
        let Self {
            namespace, address, ..
        } = self;
        let request = api::DescribeNamespaceRequest {
            namespace: namespace.clone(),
            ..Default::default()
        };
        let described = self
            .call(Connection::describe_namespace, SHORT_CALL, request)
            .await;
        let info = match described {
            Ok(response) => response.namespace_info,
            Err(status) if status.code() == Code::NotFound => {
                let problem = Problem::new(format!(
                    "Temporal at {address} has no namespace `{namespace}`"
                ));
                return Err(problem.help("name one in TEMPORAL_NAMESPACE"));
            }
            Err(status) => return Err(explain(address, &status)),
        };
        if info
            .and_then(|info| info.capabilities)
            .is_some_and(|has| has.standalone_activities)
        {
            return Ok(());
        }
        Err(Problem::new(format!("Temporal at {address} has standalone activities off in the namespace `{namespace}`"))
            .help("set `activity.enableStandalone` to true in its dynamic configuration; that takes a server of 1.31 or later"))
    }

    /// Makes one call, which fails if it takes longer than `limit`.
    async fn call<Q, A>(
        &self,
        method: Method<Q, A>,
        limit: Duration,
        message: Q,
    ) -> Result<A, Status> {
        let mut request = Request::new(message);
        request.set_timeout(limit);
        let response = method(&mut self.connection.clone(), request).await?;
        Ok(response.into_inner())
    }

    fn identity(&self) -> String {
        self.connection.identity().into()
    }

    /// An id only ever starts once, however often this is called.
    pub async fn start(&self, activity: &Activity<'_>) -> Call<()> {
        let request = api::StartActivityExecutionRequest {
            namespace: self.namespace.clone(),
            identity: self.identity(),
            request_id: crate::folder::digest(activity.id.as_bytes()),
            activity_id: activity.id.into(),
            activity_type: Some(ActivityType { name: KIND.into() }),
            task_queue: Some(queue(activity.queue)),
            schedule_to_start_timeout: activity.queue_timeout.and_then(|wait| wait.try_into().ok()),
            start_to_close_timeout: LONGEST_ACTIVITY.try_into().ok(),
            heartbeat_timeout: activity.heartbeat_timeout.try_into().ok(),
            retry_policy: Some(RetryPolicy {
                maximum_attempts: 1,
                ..Default::default()
            }),
            input: Some(payloads(activity.input)),
            id_reuse_policy: ActivityIdReusePolicy::RejectDuplicate.into(),
            id_conflict_policy: ActivityIdConflictPolicy::UseExisting.into(),
            ..Default::default()
        };
        let started = self
            .call(Connection::start_activity_execution, SHORT_CALL, request)
            .await;
        match started {
            Err(status) if status.code() == Code::AlreadyExists => Ok(()),
            started => started.map(drop).map_err(Into::into),
        }
    }

    /// Given an earlier state, this waits some seconds for a change, and gives `None` if none
    /// comes.
    pub async fn describe(
        &self,
        id: &str,
        after: Option<&ActivityState>,
    ) -> Call<Option<ActivityState>> {
        let request = api::DescribeActivityExecutionRequest {
            namespace: self.namespace.clone(),
            activity_id: id.into(),
            run_id: after.map(|state| state.run_id.clone()).unwrap_or_default(),
            long_poll_token: after.map(|state| state.token.clone()).unwrap_or_default(),
            include_outcome: true,
            include_heartbeat_details: true,
            ..Default::default()
        };
        let described = self
            .call(Connection::describe_activity_execution, LONG_POLL, request)
            .await?;
        let end =
            described
                .outcome
                .and_then(|outcome| outcome.value)
                .map(|outcome| match outcome {
                    Outcome::Result(result) => Ok(items(Some(result))),
                    Outcome::Failure(failure) => Err(failure.message),
                });
        Ok(described.info.map(|info| ActivityState {
            run_id: described.run_id,
            token: described.long_poll_token,
            worker: Some(info.last_worker_identity).filter(|name| !name.is_empty()),
            heartbeat: items(info.heartbeat_details).pop(),
            end,
        }))
    }

    pub async fn input_of(&self, id: &str) -> Call<Vec<ParcelItem>> {
        let request = api::DescribeActivityExecutionRequest {
            namespace: self.namespace.clone(),
            activity_id: id.into(),
            include_input: true,
            ..Default::default()
        };
        let described = self
            .call(Connection::describe_activity_execution, SHORT_CALL, request)
            .await;
        Ok(items(described?.input))
    }

    /// Cancels an activity. It is no error if the activity has ended already.
    pub async fn cancel(&self, id: &str) -> Call<()> {
        let request = api::RequestCancelActivityExecutionRequest {
            namespace: self.namespace.clone(),
            identity: self.identity(),
            activity_id: id.into(),
            request_id: crate::folder::digest(id.as_bytes()),
            ..Default::default()
        };
        let cancelled = self
            .call(
                Connection::request_cancel_activity_execution,
                SHORT_CALL,
                request,
            )
            .await;
        match cancelled {
            Err(status) if matches!(status.code(), Code::NotFound | Code::FailedPrecondition) => {
                Ok(())
            }
            cancelled => cancelled.map(drop).map_err(Into::into),
        }
    }

    /// Waits for a task. It gives `None` if the queue stays empty for about a minute.
    pub async fn poll(&self, name: &str) -> Call<Option<ActivityTask>> {
        let request = api::PollActivityTaskQueueRequest {
            namespace: self.namespace.clone(),
            identity: self.identity(),
            task_queue: Some(queue(name)),
            ..Default::default()
        };
        let task = self
            .call(Connection::poll_activity_task_queue, LONG_POLL, request)
            .await?;
        let times = task.scheduled_time.zip(task.started_time);
        let waited = times
            .and_then(|(scheduled, started)| (started.seconds - scheduled.seconds).try_into().ok());
        Ok((!task.task_token.is_empty()).then(|| ActivityTask {
            token: task.task_token,
            id: task.activity_id,
            input: items(task.input),
            heartbeat_timeout: task
                .heartbeat_timeout
                .and_then(|timeout| timeout.try_into().ok())
                .unwrap_or_default(),
            waited: Duration::from_secs(waited.unwrap_or(0)),
        }))
    }

    /// Sends a heartbeat, and gives whether the run wants the attempt stopped.
    pub async fn heartbeat(&self, task: &ActivityTask, details: ParcelItem) -> Call<bool> {
        let request = api::RecordActivityTaskHeartbeatRequest {
            namespace: self.namespace.clone(),
            identity: self.identity(),
            task_token: task.token.clone(),
            details: Some(payloads(&[details])),
            ..Default::default()
        };
        let heard = self
            .call(
                Connection::record_activity_task_heartbeat,
                SHORT_CALL,
                request,
            )
            .await;
        Ok(heard?.cancel_requested)
    }

    pub async fn complete(&self, task: &ActivityTask, result: &[ParcelItem]) -> Call<()> {
        let request = api::RespondActivityTaskCompletedRequest {
            namespace: self.namespace.clone(),
            identity: self.identity(),
            task_token: task.token.clone(),
            result: Some(payloads(result)),
            ..Default::default()
        };
        self.call(
            Connection::respond_activity_task_completed,
            SHORT_CALL,
            request,
        )
        .await?;
        Ok(())
    }
}

impl std::fmt::Display for CallError {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        match self {
            Self::Unreachable(cause) => write!(f, "Temporal cannot be reached: {cause}"),
            Self::NotFound => write!(f, "Temporal no longer has it"),
            Self::Refused(cause) => write!(f, "Temporal refuses: {cause}"),
        }
    }
}

impl std::error::Error for CallError {}

impl From<Status> for CallError {
    fn from(status: Status) -> Self {
        match status.code() {
            Code::NotFound => CallError::NotFound,
            Code::Unauthenticated | Code::PermissionDenied => {
                CallError::Refused(format!("{}; see TEMPORAL_API_KEY", status.message()))
            }
            Code::InvalidArgument
            | Code::Unimplemented
            | Code::FailedPrecondition
            | Code::OutOfRange => CallError::Refused(status.message().into()),
            _ => CallError::Unreachable(status.message().into()),
        }
    }
}

fn explain(address: &str, status: &Status) -> Problem {
    if !matches!(
        status.code(),
        Code::Unauthenticated | Code::PermissionDenied
    ) {
        return unreachable(address, status.message(), false);
    }
    Problem::new(format!("Temporal at {address} does not let flow in: {}", status.message()))
        .help("give a key for its namespace in TEMPORAL_API_KEY, or a certificate in TEMPORAL_TLS_CLIENT_CERT_PATH")
}

fn unreachable(address: &str, cause: &str, uses_tls: bool) -> Problem {
    let mut help =
        "name the server in TEMPORAL_ADDRESS, or start one here with `temporal server start-dev`"
            .to_owned();
    if uses_tls {
        help += ". TLS is on, as it is with any API key; TEMPORAL_TLS=false turns it off";
    }
    Problem::new(format!("cannot reach Temporal at {address}: {cause}")).help(help)
}

fn queue(name: &str) -> TaskQueue {
    TaskQueue {
        name: name.into(),
        ..Default::default()
    }
}

fn payloads(items: &[ParcelItem]) -> Payloads {
    let payload = |item: &ParcelItem| Payload {
        metadata: [
            ("encoding".into(), b"binary/plain".into()),
            ("name".into(), item.name.clone().into_bytes()),
        ]
        .into(),
        data: item.bytes.clone(),
        ..Default::default()
    };
    Payloads {
        payloads: items.iter().map(payload).collect(),
    }
}

fn items(payloads: Option<Payloads>) -> Vec<ParcelItem> {
    let item = |mut payload: Payload| ParcelItem {
        name: String::from_utf8_lossy(&payload.metadata.remove("name").unwrap_or_default()).into(),
        bytes: payload.data,
    };
    payloads
        .into_iter()
        .flat_map(|all| all.payloads)
        .map(item)
        .collect()
}
