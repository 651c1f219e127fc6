-- 9 May: a line is cancelled, and an order from April is dated again.
delete from order_details where order_id = 11078 and product_id = 2;
update orders set order_date = '1998-05-01' where order_id = 11011;
