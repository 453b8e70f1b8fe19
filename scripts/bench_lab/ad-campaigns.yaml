# The Yahoo streaming benchmark: each campaign's views in every 10 s of event time. The two files stand for a
# topic's partitions.
name: ad-campaigns
params: {folder: , database: , output: }
spouts:
  first:
    file:
      path: "${folder}/events/0.jsonl"
      parse: &event {fields: {ad_id: string, event_type: string, event_time: int}}
    watermarks: {field: event_time}
  second:
    file: {path: "${folder}/events/1.jsonl", parse: *event}
    watermarks: {field: event_time}
bolts:
  views:
    parallelism: 2
    from: [first, second]
    filter: event_type == 'view'
  campaigns:
    parallelism: 2
    from: {views: local-or-shuffle}
    lookup: {url: "${database}", query: SELECT campaign_id FROM ads WHERE ad_id = $1, by: [ad_id], into: [campaign_id]}
  windows:
    parallelism: 2
    from: {campaigns: {fields: [campaign_id]}}
    window: {by: [campaign_id], time: event_time, tumbling: 10s, aggregates: {views: count}}
  out:
    from: windows
    write: {path: "${output}", format: csv}
