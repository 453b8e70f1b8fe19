topology: access-log.yaml
cases:
  a day is one of UTC, and a line that is not a request is set aside:
    given:
      - log: |
          192.0.2.1 - - [30/Jan/2026:09:00:01 +0100] "GET /a HTTP/1.1" 200 1000
          192.0.2.1 - - [31/Jan/2026:00:30:00 +0100] "GET /a HTTP/1.1" 500 -
          server restarted
          192.0.2.1 - - [31/Jan/2026:10:15:00 +0100] "GET /b HTTP/1.1" 404 150
    set_aside: 1
    expect:
      out:
        - {day: 2026-01-30, requests: 2, errors: 1, bytes: 1000, top: [{value: /a, count: 2}]}
        - {day: 2026-01-31, requests: 1, errors: 1, bytes: 150}
