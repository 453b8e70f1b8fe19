//! What becomes of sharing under `run`, where there is no other topology and no admin.

use pampero_proto::v1::Clearance;
use pampero_store::ANONYMOUS;
use pampero_topology::{Graph, InvalidInput, Sharing};

pub fn shares_streams(graph: &Graph) -> bool {
    graph.sharing().any(|(_, sharing)| matches!(sharing, Sharing::Publishes { .. }))
}

/// It is an error if a spout would wait for ever.
pub fn check(graph: &Graph) -> Result<(), InvalidInput> {
    let is_own = |wanted: &String| {
        graph.sharing().any(|(_, it)| matches!(it, Sharing::Publishes { stream, .. } if stream == wanted))
    };
    for (component, sharing) in graph.sharing() {
        let need = match sharing {
            Sharing::Subscribes { stream, .. } if !is_own(stream) => {
                format!("reads `{stream}` from another topology")
            }
            Sharing::Discovers => "needs a cluster's source manager".to_owned(),
            _ => continue,
        };
        return Err(InvalidInput::new(format!(
            "`{}` {need}; start `pampero dev`, and use `pampero submit`",
            component.name
        )));
    }
    Ok(())
}

/// All that it asks for.
pub fn clearances(graph: &Graph) -> Vec<Clearance> {
    let clearance = |downgrader, labels: Vec<&String>| Clearance {
        user: ANONYMOUS.to_owned(),
        downgrader,
        labels: labels.into_iter().cloned().collect(),
    };
    let downgraders = graph.sharing().filter_map(|(component, sharing)| match sharing {
        Sharing::Downgrades(labels) => {
            Some(clearance(Some(format!("{}.{}", graph.name, component.name)), labels.iter().collect()))
        }
        _ => None,
    });
    downgraders
        .chain([clearance(None, graph.components.iter().flat_map(|it| &it.labels).collect())])
        .collect()
}
