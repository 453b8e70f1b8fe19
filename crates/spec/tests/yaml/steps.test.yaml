topology: steps.yaml
cases:
  filter, map, route and lookup:
    given:
      in: [{k: a, v: 1}, {k: b, v: 2}, {k: c, v: 2.5}, {k: d}]
    lookups:
      lookup: {k: b, room: hall}
    set_aside: 1
    expect:
      filter: [{k: b}, {k: c}]
      dead: {rejected_by: filter, source: in, tries: 1, tuple: {k: d, v: null}}
      map: [{k: a!, w: 1}, {k: b!, w: 2}, {k: c!, w: 2.5}, {k: d!, w: null}]
      route.big: {k: c}
      route.some: [{k: a}, {k: b}]
      route: {k: d}
      lookup: {k: b, v: 2, room: hall}
      sample: [{k: a}, {k: c}]
      wait: [{}, {}, {}, {}]

  dedupe and throttle go by the clock:
    given:
      - in: [{k: a, v: 1}, {k: a, v: 2}, {k: a, v: 3}, {k: b, v: 4}]
      - wait: 5s
      - in: [{k: a, v: 5}, {k: a, v: 6}]
      - wait: 55s
      - in: {k: a, v: 7}
    expect:
      dedupe: [{v: 1}, {v: 4}, {v: 7}]
      throttle: [{v: 1}, {v: 2}, {v: 4}, {v: 5}, {v: 7}]

  a key is always sampled or never:
    given:
      in: [{k: a, v: 1}, {k: b, v: 1}, {k: c, v: 1}, {k: d, v: 1}, {k: d, v: 1}, {k: c, v: 1}, {k: b, v: 1}, {k: a, v: 1}]
    expect:
      by-key: [{k: a}, {k: a}, {k: b}, {k: b}, {k: c}, {k: c}]

  flatten:
    given:
      lists: [{items: [1, {x: 2}], k: a}, {k: none}, {items: [], k: empty}, {items: 3}]
    set_aside: 1
    expect:
      flatten: [{k: a, item: 1}, {k: a, item: {x: 2}}]

  parse keeps the other fields:
    given:
      texts: [{value: "007, 31 Jan 2026", offset: 5}, {value: "8,soon"}, {value: "", offset: 6}]
    set_aside: 1
    expect:
      parse: [{offset: 5, id: "007", at: 2026-01-31T00:00:00Z}, {offset: 6, id: null}]

  a silent key fires once and resolves, by the wall clock:
    start: 0
    given:
      - in: [{k: a, v: 1}, {k: b, v: 1}]
      - wait: 59s
      - in: {k: b, v: 1}
      - wait: 59s
      - in: [{k: a, v: 1}, {k: b, v: 1}]
    expect:
      quiet:
        - {k: a, status: firing, reason: silence, at: 60000, tuple: null}
        - {k: a, status: resolved, reason: silence, at: 118000}

  an alert waits for its condition to last, in the order of event time:
    given:
      timed:
        - {k: a, ts: 0, v: 31}
        - {k: b, ts: 0, v: 0}
        - {k: a, ts: 2000, v: 31}
        - {k: a, ts: 1500, v: 20}
        - {k: a, ts: 4000, v: 32}
        - {k: a, ts: 5000, v: 33}
        - {k: a, ts: 10500, v: 20}
    expect:
      alert:
        - {k: a, status: firing, reason: condition, at: 4000, tuple: {v: 32}}
        - {k: b, status: firing, reason: silence, at: 10000}
        - {k: a, status: resolved, reason: condition, at: 10500}

  a tuple that an alert cannot judge is no silence:
    given:
      timed: [{k: a, ts: 0, v: 0}, {k: a, ts: 6000}, {k: a, ts: 12000, v: 0}]
    set_aside: 1
    expect:
      alert: []
