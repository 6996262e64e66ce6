spillway_example(price_feed "price.ACME moved from first to second")
