# How many of a table's latest readings lie in a range, from a histogram that is wrong by `deviation` at most.
#
#   pampero run examples/histogram-query.yaml --set input=readings.csv --set column=celsius --set low=80 --set high=100
name: histogram-query
params:
  input:
  column: value
  missing: "?"       # what stands for a reading that is missing
  window: 2000       # in readings
  slide: 100
  resolution: 0.1
  deviation: 10
  algorithm: free-lines   # or `algorithm-2`; `midrange` and `algorithm-1` keep the bound only for a range of one cell
  low: 80            # included
  high: 100          # not included
  output: "-"
spouts:
  readings:
    file:
      path: "${input}"
      parse:
        fields:
          reading: {type: float, from: "${column}"}
        missing: ["${missing}", NaN, nan, inf, -inf]
bolts:
  recent:
    from: readings
    histogram:
      field: reading
      resolution: "${resolution}"
      deviation: "${deviation}"
      algorithm: "${algorithm}"
      sliding: {size: "${window} tuples", slide: "${slide} tuples"}
  answers:
    from: recent
    histogram-query:
      queries: {between: "${low}..${high}"}
      keep: [seen, buckets]
  results:
    from: answers
    map: {keep: [seen, estimate, buckets]}
  out:
    from: results
    write: {path: "${output}", format: jsonl}
