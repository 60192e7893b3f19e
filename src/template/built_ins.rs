//! The names that every template may use. Filters and tests are parted by spaces.

pub const FILTERS: &str = "abs attr batch bool capitalize chain count d default dictsort e escape \
    first float format groupby indent int items join last length lines list lower map max min \
    pprint reject rejectattr replace reverse round safe select selectattr slice sort split string \
    sum title tojson trim unique upper zip";

pub const TESTS: &str = "boolean defined divisibleby endingwith eq equalto escaped even false \
    filter float ge greaterthan gt in int integer iterable le lessthan lower lt mapping ne none \
    number odd overlapping safe sameas sequence startingwith string test true undefined upper";

pub const FUNCTIONS: [&str; 8] = [
    "range",
    "dict",
    "namespace",
    "debug",
    "super",
    "self",
    "caller",
    "loop",
];
