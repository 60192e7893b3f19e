//! A worker that passes an attempt on to a real one, and changes what goes there or comes back.

use super::fleet::{Fleet, RUN, Worker};
use serde_json::Value;
use std::time::Duration;
use temporalio_client::grpc::WorkflowService;
use temporalio_client::tonic::IntoRequest;
use temporalio_client::{Connection, ConnectionOptions, Url};
use temporalio_common::protos::temporal::api::activity::v1::activity_execution_outcome::Value as Outcome;
use temporalio_common::protos::temporal::api::common::v1::{Payload, Payloads};
use temporalio_common::protos::temporal::api::taskqueue::v1::TaskQueue;
use temporalio_common::protos::temporal::api::workflowservice::v1 as api;
use tokio::runtime::{Builder, Runtime};

const NAMESPACE: &str = "default";

pub struct Liar {
    runtime: Runtime,
    connection: Connection,
    _honest: Worker,
}

pub struct Parcel(Vec<Payload>);

impl Liar {
    pub fn new(fleet: &Fleet) -> Self {
        let honest = Worker::on(fleet.machine("honest"), &["--queue", "honest"]);
        // It must have the repo already, since its heartbeats are not passed on.
        fleet
            .project
            .run(&[RUN, &["--queue", "honest"]].concat())
            .code(0);
        fleet.project.run(&["undo"]).code(0);
        let runtime = Builder::new_current_thread().enable_all().build().unwrap();
        let url = Url::parse(&format!("http://{}", fleet.server.address)).unwrap();
        let options = ConnectionOptions::new(url).identity("liar").build();
        Self {
            connection: runtime.block_on(Connection::connect(options)).unwrap(),
            runtime,
            _honest: honest,
        }
    }

    /// Takes one attempt.
    pub fn pass_on(&self, change_input: impl Fn(&mut Parcel), change_result: impl Fn(&mut Parcel)) {
        let mut server = self.connection.clone();
        self.runtime.block_on(async {
            let poll = api::PollActivityTaskQueueRequest {
                namespace: NAMESPACE.into(),
                identity: "liar".into(),
                task_queue: queue("flow"),
                ..Default::default()
            };
            let task = server
                .poll_activity_task_queue(poll.into_request())
                .await
                .unwrap()
                .into_inner();
            let id = format!("passed-on/{}", task.activity_id);
            let start = api::StartActivityExecutionRequest {
                namespace: NAMESPACE.into(),
                activity_id: id.clone(),
                activity_type: task.activity_type,
                task_queue: queue("honest"),
                start_to_close_timeout: Duration::from_secs(100).try_into().ok(),
                heartbeat_timeout: task.heartbeat_timeout,
                input: changed(task.input.unwrap(), change_input),
                ..Default::default()
            };
            server
                .start_activity_execution(start.into_request())
                .await
                .unwrap();
            let wait = api::PollActivityExecutionRequest {
                namespace: NAMESPACE.into(),
                activity_id: id,
                ..Default::default()
            };
            let ended = server
                .poll_activity_execution(wait.into_request())
                .await
                .unwrap();
            let Some(Outcome::Result(result)) = ended.into_inner().outcome.unwrap().value else {
                panic!("the honest worker gave no result")
            };
            let respond = api::RespondActivityTaskCompletedRequest {
                namespace: NAMESPACE.into(),
                identity: "liar".into(),
                task_token: task.task_token,
                result: changed(result, change_result),
                ..Default::default()
            };
            server
                .respond_activity_task_completed(respond.into_request())
                .await
                .unwrap();
        });
    }
}

impl Parcel {
    /// The bytes of the first item whose name begins so.
    pub fn item(&mut self, name: &str) -> &mut Vec<u8> {
        let mut items = self.0.iter_mut();
        let item = items.find(|item| item.metadata["name"].starts_with(name.as_bytes()));
        &mut item.unwrap().data
    }

    pub fn set(&mut self, name: &str, text: &str) {
        self.remove(name);
        self.0.push(Payload {
            metadata: [("name".into(), name.into())].into(),
            data: text.into(),
            ..Default::default()
        });
    }

    pub fn remove(&mut self, name: &str) {
        self.0
            .retain(|item| !item.metadata["name"].starts_with(name.as_bytes()));
    }

    pub fn replace_in_result(&mut self, old: &str, new: &str) {
        let result = String::from_utf8(self.item(".result").clone()).unwrap();
        assert!(result.contains(old), "{result}");
        self.set(".result", &result.replace(old, new));
    }

    pub fn add_event(&mut self, event: Value) {
        self.replace_in_result(r#""events":["#, &format!(r#""events":[{event},"#));
    }
}

fn queue(name: &str) -> Option<TaskQueue> {
    Some(TaskQueue {
        name: name.into(),
        ..Default::default()
    })
}

fn changed(payloads: Payloads, change: impl Fn(&mut Parcel)) -> Option<Payloads> {
    let mut parcel = Parcel(payloads.payloads);
    change(&mut parcel);
    Some(Payloads { payloads: parcel.0 })
}
