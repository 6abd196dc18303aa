CREATE TABLE orders (
    id     bigint PRIMARY KEY,
    shop   text NOT NULL,
    placed timestamptz NOT NULL,
    total  numeric(10, 2) NOT NULL,
    status text NOT NULL DEFAULT 'paid'
);

INSERT INTO orders (id, shop, placed, total) VALUES
    (1, 'north', '2024-06-03 09:15+00', 12.50),
    (2, 'north', '2024-06-03 17:40+00', 300.00),
    (3, 'south', '2024-06-03 11:05+00', 8.00),
    (4, 'north', '2024-06-04 08:30+00', 5.00);
