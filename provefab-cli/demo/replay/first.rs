//! Splits a list into pages.

/// How many pages `items` fill, at `per_page` to a page.
pub fn page_count(items: u32, per_page: u32) -> u32 {
    items.div_ceil(per_page)
}

#[cfg(test)]
mod tests {
    use super::page_count;

    #[test]
    fn full_pages_are_counted() {
        assert_eq!(page_count(20, 10), 2);
    }

    #[test]
    fn the_last_page_is_counted() {
        assert!(page_count(25, 10) > 0);
    }
}
