//! What an earlier release stored opens whole, and its loads go on from there.

use crate::world::World;

cases![state_in_format_1_is_carried_on];

fn state_in_format_1_is_carried_on(w: &World) {
    let open = |name: &str| rusqlite::Connection::open(w.path(name)).unwrap();
    let (shop, dw) = (open("shop.db"), open("dw.db"));
    shop.execute_batch(include_str!("shop.sql")).unwrap();
    dw.execute_batch(&include_str!("format1.sql").replace("{folder}", w.folder.path().to_str().unwrap())).unwrap();
    w.write("accrue.toml", include_str!("accrue.toml"));
    w.write("log1.csv", "a,b\n1,x\n1,x\n");
    assert_eq!(w.accrue("history").exits(0).objects.len(), 7);
    assert_eq!(w.accrue("rejects rejecting").exits(0).objects.len(), 1);

    shop.execute_batch("update t set n = 4 where id = 2").unwrap();
    w.write("log2.csv", "a,b\n1,x\n");
    w.accrue("run")
        .pipeline("hashed", "loaded=1")
        .pipeline("followed", "loaded=1")
        .pipeline("versions", "loaded=1")
        .pipeline("rejecting", "inserted=1 rejected=0")
        .pipeline("log", "inserted=1")
        .pipeline("detail", "updated=1")
        .pipeline("mart", "inserted=1 deleted=1");
    w.accrue("verify").exits(0);
    assert_eq!(w.accrue("history hashed").objects.len(), 2);
}
