//! The routes that read one topology.

use super::stats::{self, WINDOWS, decimal, mean_ms};
use super::{find, headline, merged, status, uptime};
use crate::visit::{Answer, Refusal, Visit, json};
use axum::extract::Path;
use axum::http::{HeaderMap, Uri, header};
use pampero_monitor::{Part, Scene, Span};
use pampero_proto::net::Caller;
use pampero_topology::readings::{Counts, Flow, Tally, TaskReading};
use pampero_topology::status::{RecordedError, WorkerStatus};
use pampero_topology::{Kind, TaskId};
use serde_json::{Value, json};
use std::collections::BTreeMap;

/// A topology, as one request sees it.
struct Page {
    scene: Scene,
    span: Span,
    /// Where the caller reaches the web UI.
    origin: String,
}

type Asked = (Uri, HeaderMap, axum::Extension<Caller>);

impl Page {
    async fn read(mut visit: Visit, id: &str, (uri, headers, caller): Asked) -> Result<Self, Refusal> {
        let (span, name) = (stats::span(&uri)?, find(&mut visit, id).await?.name);
        let scene = visit.scene(&name, &[&WINDOWS[..], &[span]].concat(), None).await?;
        let host = headers.get(header::HOST).and_then(|host| host.to_str().ok()).unwrap_or_default();
        Ok(Self {
            scene,
            span,
            origin: format!("http{}://{host}", if caller.identity.is_some() { "s" } else { "" }),
        })
    }

    fn all(&self, kind: Kind) -> impl Iterator<Item = usize> {
        let components = &self.scene.graph.components;
        (0..components.len()).filter(move |&at| components[at].kind == kind)
    }

    fn worker_of(&self, task: TaskId) -> Option<&WorkerStatus> {
        self.scene
            .status
            .workers
            .iter()
            .find(|it| it.executors.iter().any(|executor| executor.ids().contains(&task)))
    }

    fn log_link(&self, worker: &WorkerStatus) -> String {
        format!("{}/#/topology/{}?tab=logs&worker={}", self.origin, self.scene.status.name, worker.index)
    }

    fn place(&self, worker: &WorkerStatus) -> Value {
        let up_ms = self.scene.usage(worker.index).map_or(0, |usage| usage.uptime_ms);
        merged([
            json!({"host": worker.host, "port": worker.port, "workerLogLink": self.log_link(worker)}),
            uptime(up_ms),
        ])
    }

    /// `key` is that of the message.
    fn error(&self, key: &str, error: Option<&RecordedError>) -> Value {
        let worker = error.and_then(|error| self.worker_of(error.task));
        json!({
            key: error.map_or("", |error| &error.message),
            "errorTime": error.map(|error| error.at_ms / 1000),
            "errorLapsedSecs": error.map(|error| self.scene.at_ms.saturating_sub(error.at_ms) / 1000),
            "errorHost": worker.map_or("", |worker| &worker.host),
            "errorPort": worker.map(|worker| worker.port),
            "errorWorkerLogLink": worker.map(|worker| self.log_link(worker)).unwrap_or_default(),
        })
    }

    fn row(&self, at: usize) -> Value {
        let component = &self.scene.graph.components[at];
        let own = match component.kind {
            Kind::Spout => json!({"spoutId": component.name, "encodedSpoutId": component.name}),
            Kind::Bolt => json!({
                "boltId": component.name,
                "encodedBoltId": component.name,
                "capacity": decimal(self.scene.part(Span::TenMinutes, at).capacity()),
            }),
        };
        let sizes = json!({"executors": component.executors, "tasks": component.tasks});
        let stats = stats::of(component.kind, &self.scene.part(self.span, at).counts);
        merged([own, sizes, stats, self.error("lastError", self.scene.last_error(at))])
    }

    /// Every component's emits, and the spouts' trees.
    fn totals(&self, span: Span) -> Value {
        let sum = |kind| {
            self.all(kind).fold(Counts::default(), |mut sum, at| {
                sum.add(&self.scene.part(span, at).counts);
                sum
            })
        };
        let (spouts, bolts) = (sum(Kind::Spout), sum(Kind::Bolt));
        let emits = json!({
            "emitted": spouts.emitted().saturating_add(bolts.emitted()),
            "transferred": spouts.transferred().saturating_add(bolts.transferred()),
        });
        merged([stats::of(Kind::Spout, &spouts), emits, stats::window(span, "windowPretty")])
    }

    fn worker(&self, worker: &WorkerStatus) -> Value {
        let (status, mut tasks, mut next) = (&self.scene.status, BTreeMap::new(), 1);
        for component in &status.components {
            let own = worker.executors.iter().filter(|it| (next..next + component.tasks).contains(&it.first));
            tasks.extend(
                own.map(|it| it.count())
                    .reduce(|sum, count| sum + count)
                    .map(|count| (&component.name, count)),
            );
            next += component.tasks;
        }
        let own = json!({
            "supervisorId": worker.supervisor,
            "topologyId": status.id,
            "topologyName": status.name,
            "executorsTotal": worker.executors.len(),
            "componentNumTasks": tasks,
        });
        merged([own, self.place(worker)])
    }

    fn executors(&self, at: usize) -> Vec<Value> {
        let (component, loads) =
            (&self.scene.graph.components[at], self.scene.part(Span::TenMinutes, at).loads());
        let tasks = self.scene.part(self.span, at).tasks;
        let tasks = &tasks[..tasks.partition_point(|task| task.index < component.tasks)];
        let executor = |tasks: &[TaskReading]| {
            let (first, last) = (tasks.first()?, tasks.last()?);
            let worker = self.scene.status.workers.iter().find(|worker| worker.index == first.worker)?;
            let id = json!({"id": format!("[{}-{}]", first.task, last.task.saturating_add(last.tasks.saturating_sub(1)))});
            let capacity = json!({"capacity": decimal(loads.get(&first.executor).copied().unwrap_or(0.0))});
            let capacity = if component.kind == Kind::Bolt { capacity } else { Value::Null };
            Some(merged([
                id,
                capacity,
                self.place(worker),
                stats::of(component.kind, &Part::new(tasks).counts),
            ]))
        };
        tasks.chunk_by(|one, next| one.executor == next.executor).filter_map(executor).collect()
    }
}

/// With a flow of nothing for those that have not been heard of.
fn flows<'a, T>(declared: &'a [T], counted: &'a [Flow]) -> impl Iterator<Item = (&'a T, Flow)> {
    declared.iter().zip(counted.iter().cloned().chain(std::iter::repeat_with(Flow::default)))
}

pub async fn workers(mut visit: Visit, Path(id): Path<String>) -> Answer {
    let workers = find(&mut visit, &id).await?.workers;
    json(
        json!({"hostPortList": Vec::from_iter(workers.iter().map(|it| json!({"host": it.host, "port": it.port})))}),
    )
}

pub async fn page(visit: Visit, Path(id): Path<String>, asked: Asked) -> Answer {
    let page = Page::read(visit, &id, asked).await?;
    let (Scene { status, graph, .. }, timeout) =
        (&page.scene, page.scene.graph.timeout.map(|it| it.as_secs()));
    let own = json!({
        "msgTimeout": timeout,
        "topologyStats": WINDOWS.map(|span| page.totals(span)),
        "spouts": Vec::from_iter(page.all(Kind::Spout).map(|at| page.row(at))),
        "bolts": Vec::from_iter(page.all(Kind::Bolt).map(|at| page.row(at))),
        "workers": Vec::from_iter(status.workers.iter().map(|worker| page.worker(worker))),
        "configuration": {
            "storm.id": status.id,
            "topology.name": status.name,
            "topology.workers": status.wanted_workers,
            "topology.message.timeout.secs": timeout,
            "topology.max.spout.pending": graph.max_pending,
        },
    });
    json(merged([headline(status), stats::window(page.span, "windowHint"), own]))
}

pub async fn component(visit: Visit, Path((id, name)): Path<(String, String)>, asked: Asked) -> Answer {
    let page = Page::read(visit, &id, asked).await?;
    let (scene, at) = (&page.scene, page.scene.graph.find(&name).map_err(Refusal::not_found)?);
    let (component, counts) = (&scene.graph.components[at], scene.part(page.span, at).counts);
    let windows = WINDOWS.map(|span| {
        merged([stats::window(span, "windowPretty"), stats::of(component.kind, &scene.part(span, at).counts)])
    });
    let inputs = flows(&component.inputs, &counts.inputs).map(|(input, flow)| {
        let source = json!({"component": input.component, "encodedComponentId": input.component, "stream": input.stream});
        merged([source, stats::of_input(&flow)])
    });
    let outputs = flows(&component.streams, &counts.outputs).map(|(stream, flow)| {
        merged([json!({"stream": stream.name}), stats::of_output(component.kind, &flow)])
    });
    let errors = scene.status.errors.iter().rev().filter(|error| error.component == name);
    let own = json!({
        "id": name,
        "encodedId": name,
        "name": scene.status.name,
        "user": scene.status.owner,
        "topologyId": scene.status.id,
        "encodedTopologyId": scene.status.id,
        "topologyStatus": status(&scene.status),
        "componentType": component.kind,
        "executors": component.executors,
        "tasks": component.tasks,
        "outputStats": Vec::from_iter(outputs),
        "executorStats": page.executors(at),
        "componentErrors": Vec::from_iter(errors.map(|error| page.error("error", Some(error)))),
    });
    let of_its_kind = match component.kind {
        Kind::Spout => json!({"spoutSummary": windows}),
        Kind::Bolt => json!({"boltStats": windows, "inputStats": Vec::from_iter(inputs)}),
    };
    json(merged([own, of_its_kind, stats::window(page.span, "windowHint")]))
}

pub async fn metrics(visit: Visit, Path(id): Path<String>, asked: Asked) -> Answer {
    let page = Page::read(visit, &id, asked).await?;
    let by_stream = |at: usize| {
        let (component, counts) = (&page.scene.graph.components[at], page.scene.part(page.span, at).counts);
        let outputs = |value: fn(&Flow) -> Value| {
            let all = flows(&component.streams, &counts.outputs);
            Vec::from_iter(all.map(|(stream, flow)| json!({"stream_id": stream.name, "value": value(&flow)})))
        };
        let inputs = |value: fn(&Flow) -> Value| {
            let all = flows(&component.inputs, &counts.inputs);
            Vec::from_iter(all.map(|(it, flow)| json!({"component_id": it.component, "stream_id": it.stream, "value": value(&flow)})))
        };
        let settled = |flow: &Flow| mean_ms(flow.settle_seconds, flow.acked).into();
        let own = match component.kind {
            Kind::Spout => json!({
                "acked": outputs(|it| it.acked.into()),
                "failed": outputs(|it| it.failed.into()),
                "complete_ms_avg": outputs(settled),
            }),
            Kind::Bolt => json!({
                "acked": inputs(|it| it.acked.into()),
                "failed": inputs(|it| it.failed.into()),
                "executed": inputs(|it| it.tuples.into()),
                "process_ms_avg": inputs(settled),
                "executed_ms_avg": inputs(|it| mean_ms(it.execute_seconds, it.tuples).into()),
            }),
        };
        let (emitted, transferred) = (outputs(|it| it.tuples.into()), outputs(|it| it.transferred.into()));
        merged([json!({"id": component.name, "emitted": emitted, "transferred": transferred}), own])
    };
    let [spouts, bolts] = [Kind::Spout, Kind::Bolt].map(|kind| Vec::from_iter(page.all(kind).map(by_stream)));
    let hints = [stats::window(page.span, "windowHint"), stats::window(page.span, "window-hint")];
    json(merged([merged(hints), json!({"spouts": spouts, "bolts": bolts})]))
}

/// Storm has a topic and its partitions where this has the spout and its tasks, so their sum is the same.
pub async fn lag(visit: Visit, Path(id): Path<String>, asked: Asked) -> Answer {
    let page = Page::read(visit, &id, asked).await?;
    let spout = |at: usize| {
        let tasks = page
            .scene
            .part(Span::Ever, at)
            .running()
            .map(|task| (task.index, json!({"lag": task.gauges.lag})));
        let name = page.scene.name(at);
        (name, json!({"spoutId": name, "spoutLagResult": {name: BTreeMap::from_iter(tasks)}}))
    };
    json(BTreeMap::from_iter(page.all(Kind::Spout).map(spout)))
}
