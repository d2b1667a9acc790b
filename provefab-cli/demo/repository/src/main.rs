//! Prints how many pages of ten a number of items fills.

fn main() {
    match std::env::args().nth(1).and_then(|items| items.parse().ok()) {
        Some(items) => println!("{}", pages::page_count(items, 10)),
        None => eprintln!("usage: pages ITEMS"),
    }
}
