//! Named values whose names, types and units vary.

use anyhow::{Context, Result, anyhow};
use pampero::{Tuple, Value};
use pampero_roads::Point;

pub struct Record(pub Vec<(String, Value)>);

/// The names that a value goes by, in lower case and with only their letters.
fn aliases(name: &str) -> &[&str] {
    match name {
        "vehicle" => &[
            "vehicle",
            "vehicleid",
            "vehiclename",
            "vehid",
            "veh",
            "truck",
            "truckid",
            "van",
            "unit",
            "unitid",
            "device",
            "deviceid",
            "taxiid",
        ],
        "type" => &["type", "vehicletype"],
        "time" => &["time", "timestamp", "ts", "datetime", "recordedat", "gpstime", "utc", "epoch"],
        "lat" => &["lat", "latitude", "stoplat", "y"],
        "lon" => &["lon", "lng", "long", "longitude", "stoplon", "x"],
        "id" => &["id", "stopid"],
        "name" => &["name", "stopname", "customer", "label"],
        "rank" => &["rank", "sequence", "stopsequence", "seq"],
        _ => &[],
    }
}

impl Record {
    /// Its fields, or the entries of its one field `record`.
    pub fn of(input: &Tuple) -> Self {
        Self(input.fields().iter().cloned().zip(input.to_vec()).collect()).unwrapped()
    }

    pub fn unwrapped(mut self) -> Self {
        match self.0.iter_mut().find(|(name, _)| name == "record") {
            Some((_, Value::Map(entries))) => Self(std::mem::take(entries)),
            _ => self,
        }
    }

    fn find(&self, name: &str) -> Option<&Value> {
        let is = |key: &str, alias: &str| {
            key.chars().filter(|it| it.is_alphanumeric()).flat_map(char::to_lowercase).eq(alias.chars())
        };
        let mut names = aliases(name).iter().copied().chain([name]);
        names.find_map(|alias| self.0.iter().find(|(key, _)| is(key, alias))).map(|(_, value)| value)
    }

    pub fn has(&self, name: &str) -> bool {
        self.find(name).is_some()
    }

    /// `None` if it is missing, null or blank.
    pub fn get(&self, name: &str) -> Option<&Value> {
        self.find(name).filter(|it| {
            !matches!(it, Value::Null) && !matches!(it, Value::Str(text) if text.trim().is_empty())
        })
    }

    pub fn text(&self, name: &str) -> Option<String> {
        Some(match self.get(name)? {
            Value::Str(text) => text.trim().to_owned(),
            other => serde_json::to_string(other).ok()?,
        })
    }

    pub fn number(&self, name: &str) -> Result<Option<f64>> {
        let read = |text: String| {
            let number = text.replace(',', ".").parse().ok().filter(|it: &f64| it.is_finite());
            number.ok_or_else(|| anyhow!("its {name}, `{text}`, is not a number"))
        };
        self.text(name).map(read).transpose()
    }

    pub fn flag(&self, name: &str) -> bool {
        self.text(name).is_some_and(|text| ["true", "yes", "1", "t"].contains(&text.to_lowercase().as_str()))
    }

    /// In milliseconds, from ISO 8601 (in UTC unless it says), or from seconds, milli-, micro- or nanoseconds since 1970.
    pub fn time(&self, name: &str) -> Result<Option<i64>> {
        let Some(text) = self.text(name) else { return Ok(None) };
        if let Ok(Some(count)) = self.number(name) {
            let scale = [(1e11, 1e3), (1e14, 1.0), (1e17, 1e-3)]
                .iter()
                .find(|(below, _)| count < *below)
                .map_or(1e-6, |it| it.1);
            return Ok(Some((count * scale).round().clamp(-1e15, 1e15) as i64));
        }
        let civil =
            || text.trim_end_matches(" UTC").replace('/', "-").parse::<jiff::civil::DateTime>()?.in_tz("UTC");
        let time = text.parse::<jiff::Timestamp>().or_else(|_| civil().map(|it| it.timestamp()));
        let time =
            time.map_err(|_| anyhow!("its {name}, `{text}`, is neither ISO 8601 nor a count since 1970"))?;
        Ok(Some(time.as_millisecond()))
    }

    /// In degrees, or in their millionths or ten-millionths.
    pub fn point(&self) -> Result<Point> {
        let (lat, lon) =
            (self.require("lat", self.number("lat")?)?, self.require("lon", self.number("lon")?)?);
        let scales: &[f64] = if lat.fract() == 0.0 && lat.abs() > 1e5 { &[1e-6, 1e-7] } else { &[1.0] };
        let point = scales.iter().find_map(|scale| Point::new(lat * scale, lon * scale));
        point.with_context(|| format!("{lat},{lon} is not a latitude and a longitude"))
    }

    pub fn require<T>(&self, name: &str, value: Option<T>) -> Result<T> {
        value.with_context(|| match self.has(name) {
            true => format!("its {name} is empty"),
            false => format!(
                "it has no {name}, but only {}",
                Vec::from_iter(self.0.iter().map(|(key, _)| key.as_str())).join(", ")
            ),
        })
    }
}

#[cfg(test)]
mod tests {
    use crate::input::table;

    #[test]
    fn a_fix_is_read_whatever_its_names_and_units() {
        for text in [
            "vehicle,time,lat,lon\n7,1700000000,43.5,-7.25",
            "\u{feff}Longitude;Latitude;Vehicle ID;Timestamp\r\n-7,25;43,5; 7 ;2023-11-14T23:13:20+01:00\r\n;;;\r\n",
            "# exported\nts\tveh_id\tLAT\tLNG\n1700000000000\t7\t43500000\t-7250000\n",
            "unit,recorded_at,y,x,note\n7,2023-11-14 22:13:20,435000000,-72500000,\"a,\nb\"\n",
        ] {
            let (_, rows) = table::read(text.as_bytes()).unwrap();
            let [Ok(row)] = &rows[..] else { panic!("{text}") };
            let read =
                (row.text("vehicle").unwrap(), row.time("time").unwrap(), row.point().unwrap().to_string());
            assert_eq!(
                read,
                ("7".to_owned(), Some(1_700_000_000_000), "43.50000,-7.25000".to_owned()),
                "{text}"
            );
        }
    }

    #[test]
    fn what_is_wrong_is_named() {
        let (_, rows) = table::read(b"lat,lon,time\n95,7,soon\nNaN,7\n,7").unwrap();
        let rows = Vec::from_iter(rows.into_iter().flatten());
        let errors = Vec::from_iter(rows.iter().map(|row| row.point().unwrap_err().to_string()));
        assert_eq!(
            errors,
            ["95,7 is not a latitude and a longitude", "its lat, `NaN`, is not a number", "its lat is empty"]
        );
        assert!(rows[0].time("time").unwrap_err().to_string().contains("`soon`"));
    }
}
