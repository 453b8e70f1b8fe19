//! Between the generated and the plain types of `readings.proto`.

use crate::convert::{each, same_variants};
use crate::v1;
use pampero_topology::readings::{
    Activity, Cause, Counts, Distribution, Example, Failures, Flow, Gauges, Sample, TaskReading, Usage,
};

same_variants! {
    Activity { Opening, Busy, Outside, Ready, Idle, Blocked, Limited, Paused, Checkpoint, Retrying, Inactive, Ended }
    Cause { Rejected, Unavailable, TimedOut, WorkerLost, Forgotten, SetAside }
}

/// Both ways. The fields that are named first have one type on both sides.
macro_rules! convert {
    ($($name:ident {
        $($same:ident),*
        $(; enum $variant:ident: $enum:ident)?
        $(; nested $($nested:ident),+)?
        $(; lists $($list:ident),+)?
        $(; optional $optional:ident)?
        $(; map $map:ident)?
    })+) => {$(
        impl From<$name> for v1::$name {
            fn from(plain: $name) -> Self {
                Self {
                    $($same: plain.$same,)*
                    $($variant: v1::$enum::from(plain.$variant).into(),)?
                    $($($nested: Some(plain.$nested.into()),)+)?
                    $($($list: each(plain.$list),)+)?
                    $($optional: plain.$optional.map(Into::into),)?
                    $($map: plain.$map.into_iter().map(|(key, value)| (key, value.into())).collect(),)?
                }
            }
        }

        impl From<v1::$name> for $name {
            fn from(wire: v1::$name) -> Self {
                Self {
                    $($variant: wire.$variant().into(),)?
                    $($same: wire.$same,)*
                    $($($nested: wire.$nested.unwrap_or_default().into(),)+)?
                    $($($list: each(wire.$list),)+)?
                    $($optional: wire.$optional.map(Into::into),)?
                    $($map: wire.$map.into_iter().map(|(key, value)| (key, value.into())).collect(),)?
                }
            }
        }
    )+};
}

convert! {
    Distribution { count, sum, buckets }
    Flow { tuples, transferred, acked, failed, execute_seconds, settle_seconds }
    Failures { rejected, unavailable, timed_out, worker_lost, forgotten, overdue }
    Counts {
        elapsed_ns, spent_ns, blocked_by_ns, rejected_by, errors, late, set_aside, dead_lettered, counters;
        nested failures, execute, settle; lists inputs, outputs; map histograms
    }
    Gauges {
        pending, pending_limit, lag, pace, queue_fill, watermark, sent_watermark, is_quiet, newest_time,
        slowest_partition, at_ms, unmoved_ms, stuck; enum activity: Activity
    }
    Example { at_ms, tuple, error, by; enum cause: Cause }
    TaskReading {
        component, index, task, executor, tasks, executors, worker, life;
        nested counts, gauges; lists examples; optional earlier
    }
    Usage { worker, uptime_ms, total_cpu_ms, memory_bytes, cores, cpu }
    Sample { at_us, component, stream, task, tuple }
}
