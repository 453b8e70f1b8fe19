# Any CSV, TSV or JSON Lines file, plain or gzipped, to JSON Lines. Output is added to what the file has.
#
#   pampero run examples/convert.yaml --set input=readings.csv --set output=readings.jsonl
name: convert
params:
  input:
  output: "-"
  decimal: ""    # `comma` or `point`, for a file that does not show which it has
  header: ""     # the header's line, if it is not found
spouts:
  records:
    file:
      path: "${input}"
      parse: {missing: ["?", n/a, "#N/A"], decimal: "${decimal}", header: "${header}"}
bolts:
  out:
    from: records
    write: {path: "${output}", format: jsonl, field: record}
