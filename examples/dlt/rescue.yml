# Run load.py first. Ten minutes after a load, the verdict turns to Needs review.
connectors:
  dlt: {kind: dlt, warehouse: shop}
warehouses:
  shop: {url: "duckdb:///shop.duckdb"}
pipelines:
  orders:
    title: Orders, loaded by dlt
    connector: dlt
    connection: raw.orders      # the dataset, and dlt's schema: here, the pipeline's name
    warehouse: shop
    tables:
      - name: raw.orders
        max_age: 10m
        checks:
          - {id: null-amounts, sql: "select count(*) from raw.orders where amount is null", op: "==", threshold: 0}
