//! Reads from an agent program's message when a usage limit lifts.

use jiff::civil::{Date, Time};
use jiff::tz::TimeZone;
use jiff::{SignedDuration, Timestamp, ZonedDateTime};
use regex::{Captures, Regex};
use std::sync::LazyLock;

const MONTHS: [&str; 12] = [
    "jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec",
];
/// Messages drop the seconds and clocks differ, so a time this recent means soon, not tomorrow.
const JUST_PAST: SignedDuration = SignedDuration::from_mins(5);
const SOON: SignedDuration = SignedDuration::from_mins(1);

static RESET: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(
        r"(?xi-u)
        (?: limit | quota | usage ) (?su:.)*?
        \b (?: resets? | try \s+ again | regain \s+ access ) \s+ (?: (?: at | on ) \s+ )?
        (?:
            (?: (?<date> \d{4}-\d\d-\d\d )
              | (?<month> [a-z]{3} ) [a-z]* \s+ (?<day> \d\d? ) (?: st | nd | rd | th )?
                (?: ,? \s+ (?<year> \d{4} ) )?
            ) ,? \s+ (?: at \s+ )?
        )?
        (?<hour> \d\d? ) (?: : (?<minute> \d\d ) (?: : (?<second> \d\d ) )? )?
        (?: (?u:\s)? (?<half> [ap]m ) )? \b
        (?: \s* \( (?<zone> [\w/+-]+ ) \) | \s+ (?<utc> UTC ) )?",
    )
    .expect("the pattern is valid")
});

static WAIT: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(
        r"(?xi-u)
        (?: (?: limit | quota | usage ) (?su:.)*? \b resets? | \b try \s+ again | \b retry )
        \s+ (?: in | after ) \s+ (?: about \s+ )?
        (?<length> (?:
            \d+ (?: \.\d+ )? \s*
            (?: weeks? | days? | hours? | hrs? | minutes? | mins? | seconds? | secs? | ms | [dhms] )
            ,? \s* (?: and \s+ )?
        )+ ) \b",
    )
    .expect("the pattern is valid")
});

/// Returns a time later than `now`. A time with no zone is taken to be in the zone of `now`.
pub fn reset_time(message: &str, now: &ZonedDateTime) -> Option<Timestamp> {
    let moments = RESET
        .captures_iter(message)
        .filter_map(|found| Some((found.get_match().end(), moment(&found, now)?)));
    let waits = WAIT
        .captures_iter(message)
        .filter_map(|found| Some((found.get_match().end(), end_of_wait(&found, now)?)));
    let last_named = moments.chain(waits).max();
    last_named.map(|(_, reset)| reset)
}

/// A short wait comes from a rate limit, and is left to the retries, whose number is bounded.
fn end_of_wait(found: &Captures, now: &ZonedDateTime) -> Option<Timestamp> {
    let length = text(found, "length")?.to_ascii_lowercase();
    let length = length.replace(',', " ").replace("and", " ");
    let wait = SignedDuration::try_from(humantime::parse_duration(&length).ok()?).ok()?;
    let end = now.timestamp().checked_add(wait).ok()?;
    (wait > SOON).then_some(end)
}

fn moment(found: &Captures, now: &ZonedDateTime) -> Option<Timestamp> {
    let zone = match text(found, "zone").or(text(found, "utc")) {
        Some(name) if name.eq_ignore_ascii_case("UTC") => TimeZone::UTC,
        // A program names the machine's own zone, so an unknown name is taken for that zone.
        name => name
            .and_then(|name| TimeZone::get(name).ok())
            .unwrap_or_else(|| now.time_zone().clone()),
    };
    let now = now.timestamp();
    let time = time(found)?;
    let reset = dates(found, zone.to_datetime(now).date())?
        .into_iter()
        .filter_map(|date| zone.to_timestamp(date.to_datetime(time)).ok())
        .find(|&reset| now.duration_since(reset) < JUST_PAST)?;
    if reset > now {
        Some(reset)
    } else {
        now.checked_add(SOON).ok()
    }
}

fn time(found: &Captures) -> Option<Time> {
    let (hour, minute): (i8, _) = (number(found, "hour")?, number(found, "minute"));
    let hour = match text(found, "half") {
        Some(_) if !(1..=12).contains(&hour) => return None,
        Some(half) => {
            let is_pm = half.eq_ignore_ascii_case("pm");
            hour % 12 + if is_pm { 12 } else { 0 }
        }
        // A bare number is no time of day.
        None => minute.map(|_| hour)?,
    };
    let second = number(found, "second").unwrap_or(0);
    Time::new(hour, minute.unwrap_or(0), second, 0).ok()
}

/// Returns the days that the message may mean, earliest first.
fn dates(found: &Captures, today: Date) -> Option<Vec<Date>> {
    if let Some(date) = text(found, "date") {
        return Some(vec![date.parse().ok()?]);
    }
    let Some(name) = text(found, "month") else {
        return Some(vec![today.yesterday().ok()?, today, today.tomorrow().ok()?]);
    };
    let (month, _) = (1..)
        .zip(MONTHS)
        .find(|(_, month)| name.eq_ignore_ascii_case(month))?;
    let day = number(found, "day")?;
    let years = number(found, "year").map_or(today.year()..=today.year() + 1, |year| year..=year);
    Some(
        years
            .filter_map(|year| Date::new(year, month, day).ok())
            .collect(),
    )
}

fn text<'a>(found: &Captures<'a>, name: &str) -> Option<&'a str> {
    Some(found.name(name)?.as_str())
}

fn number<T: std::str::FromStr>(found: &Captures, name: &str) -> Option<T> {
    text(found, name)?.parse().ok()
}

#[cfg(test)]
mod tests {
    use super::reset_time;

    #[track_caller]
    fn check(message: &str, expected: Option<&str>) {
        let now = "2026-12-25T09:30:20-05:00[-05:00]".parse().unwrap();
        assert_eq!(
            reset_time(message, &now)
                .map(|reset| reset.to_string())
                .as_deref(),
            expected,
            "{message}"
        );
    }

    #[test]
    fn a_time_of_day_is_the_next_such_time() {
        check(
            "Limit reached, resets 3:20pm (UTC)",
            Some("2026-12-25T15:20:00Z"),
        );
        check(
            "Limit reached, resets 1pm (UTC)",
            Some("2026-12-26T13:00:00Z"),
        );
        check(
            "Limit reached, resets 12am (UTC)",
            Some("2026-12-26T00:00:00Z"),
        );
        check(
            "Quota used up.\nIt will reset at 14:30:45 UTC",
            Some("2026-12-25T14:30:45Z"),
        );
    }

    #[test]
    fn the_zone_is_the_named_one_or_else_the_local_one() {
        check(
            "You've hit your 5-hour limit · resets 7:37pm (Europe/Paris)",
            Some("2026-12-25T18:37:00Z"),
        );
        check(
            "You've hit your usage limit. Try again at 12:04 PM.",
            Some("2026-12-25T17:04:00Z"),
        );
        check(
            "Limit reached, resets 12:04pm (Nowhere/Known)",
            Some("2026-12-25T17:04:00Z"),
        );
    }

    #[test]
    fn dates() {
        check(
            "You've hit your usage limit, try again at Sep 18th, 2027 12:04 AM",
            Some("2027-09-18T05:04:00Z"),
        );
        check(
            "You've hit your weekly limit · resets Dec 28, 6:37pm (UTC)",
            Some("2026-12-28T18:37:00Z"),
        );
        check(
            "You've hit your Opus limit · resets Jan 3, 2027, 6:37pm (UTC)",
            Some("2027-01-03T18:37:00Z"),
        );
        check(
            "Weekly limit reached, resets Jan 3 at 6pm (UTC)",
            Some("2027-01-03T18:00:00Z"),
        );
        check(
            "Usage limits reached. You will regain access on 2027-01-01 at 00:00 UTC.",
            Some("2027-01-01T00:00:00Z"),
        );
    }

    #[test]
    fn a_wait_counts_from_now() {
        for (message, expected) in [
            ("Try again in 2 hours 5 minutes.", "2026-12-25T16:35:20Z"),
            (
                "try again in 1 Day, 2 hours and 1 minute",
                "2026-12-26T16:31:20Z",
            ),
            (
                "Your quota will reset after 19h14m47s.",
                "2026-12-26T09:45:07Z",
            ),
            (
                "Usage limit reached. It will reset in 3 days 1 hour. To",
                "2026-12-28T15:30:20Z",
            ),
            ("Please retry in 1m30.5s.", "2026-12-25T14:31:50.5Z"),
            ("Suggested retry after 600s.", "2026-12-25T14:40:20Z"),
        ] {
            check(message, Some(expected));
        }
    }

    #[test]
    fn a_short_or_senseless_wait_is_no_quota() {
        check("Rate limit reached. Please try again in 820ms.", None);
        check("Your quota will reset after 0s.", None);
        check("Please retry in 59.9s.", None);
        check("Try again in 5 different ways", None);
        check("The demo database resets in 2 hours", None);
        check("Try again in 99999999999 days", None);
    }

    #[test]
    fn a_time_just_past_means_soon() {
        check(
            "Limit reached, resets 2:30pm (UTC)",
            Some("2026-12-25T14:31:20Z"),
        );
    }

    #[test]
    fn the_last_message_counts() {
        check(
            "Limit reached, resets 3pm (UTC)\nLimit reached, resets 4pm (UTC)",
            Some("2026-12-25T16:00:00Z"),
        );
    }

    #[test]
    fn other_text_names_no_reset() {
        check("The demo database resets 3:20pm (UTC)", None);
        check("Rate limit reached", None);
        check("The limit resets 3 times a day", None);
        check("Limit reached, resets 25:61", None);
        check("Limit reached, resets 13pm", None);
        check("Limit reached, resets Feb 30, 3pm", None);
        check("Limit reached, try again at Sep 18th, 2020 12:04 AM", None);
        check("Limit reached, try again at Dec 31st, 9999 11:59 PM", None);
    }
}
