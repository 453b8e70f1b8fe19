# A line for each day (in UTC) of a web server's log: requests, errors, bytes and the top paths.
#
#   pampero run examples/access-log.yaml --set input=/var/log/nginx/access.log
#
# Rotated logs are read in the order of their names, so newest first. For `access.log*`, add --set lateness=365d.
name: access-log
guarantee: exactly-once
params: {input: examples/data/access.log, output: "-", lateness: 1h}
spouts:
  log:
    file: {path: "${input}", parse: {format: clf}}
    watermarks: {field: time, lateness: "${lateness}"}
bolts:
  requests:
    from: log
    map:
      keep: [time, path, size]
      set: {error: "status != null && status >= 400 ? 1 : 0"}
  days:
    from: requests
    window:
      time: time
      tumbling: 1d
      aggregates:
        requests: count
        errors: {sum: error}
        bytes: {sum: size}
        top: {top: {field: path, n: 3}}
  report:
    from: days
    map:
      keep: [day, requests, errors, bytes, top]
      set: {day: "formatTime(window_start, '%Y-%m-%d')"}
  out:
    from: report
    write: {path: "${output}", format: jsonl}
