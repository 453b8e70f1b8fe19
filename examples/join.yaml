# Pairs each order with its payment. An order that is not paid in ten minutes comes out with nulls.
#
#   pampero run examples/join.yaml
name: join
params:
  orders: examples/data/orders.jsonl
  payments: examples/data/payments.jsonl
  output: "-"   # standard output
spouts:
  order-lines:
    file: {path: "${orders}"}
  payment-lines:
    file: {path: "${payments}"}
bolts:
  orders:
    from: order-lines
    parse: {field: line, format: json, fields: [ts, id, item]}
    watermarks: {field: ts, lateness: 5s}
  payments:
    from: payment-lines
    parse: {field: line, format: json, fields: [ts, order, amount]}
    watermarks: {field: ts, lateness: 5s}
  paid:
    parallelism: 2
    from: {orders: {fields: [id]}, payments: {fields: [order]}}
    join:
      kind: left
      left: {from: orders, by: [id], time: ts, fields: [id, item]}
      right: {from: payments, by: [order], time: ts, fields: [amount, ts as paid_at]}
      interval: {after: 10m}
  out:
    from: {paid: global}
    write: {path: "${output}", format: jsonl}
