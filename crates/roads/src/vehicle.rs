use std::str::FromStr;

/// Sets of the modes that roads admit, a bit each.
pub(crate) mod modes {
    pub const CAR: u8 = 1;
    pub const VAN: u8 = 2;
    pub const TRUCK: u8 = 4;
    pub const BUS: u8 = 8;
    pub const ALL: u8 = CAR | VAN | TRUCK | BUS;
}

#[derive(Debug, Clone, PartialEq)]
pub struct VehicleType {
    pub name: String,
    pub(crate) mode: u8,
    pub kmh: f32,
    pub(crate) tonnes: f32,
    pub(crate) height: f32,
    /// For a shuttle's customers.
    pub seats: u32,
}

impl VehicleType {
    pub fn built_in() -> Vec<Self> {
        let kinds = [
            ("car", modes::CAR, 130.0, 1.8, 1.6, 0),
            ("van", modes::VAN, 110.0, 3.5, 2.6, 8),
            ("truck", modes::TRUCK, 80.0, 18.0, 3.8, 0),
            ("bus", modes::BUS, 90.0, 15.0, 3.2, 0),
        ];
        Vec::from(kinds.map(|(name, mode, kmh, tonnes, height, seats)| Self {
            name: name.to_owned(),
            mode,
            kmh,
            tonnes,
            height,
            seats,
        }))
    }
}

/// `NAME[:KEY=VALUE,…]`, which changes a built-in type or, with `like`, makes another from one.
impl FromStr for VehicleType {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let (name, settings) = text.split_once(':').unwrap_or((text, ""));
        let settings = settings.split(',').filter(|it| !it.is_empty());
        let settings = settings.map(|it| it.split_once('=').ok_or(format!("expected KEY=VALUE, not `{it}`")));
        let settings = settings.collect::<Result<Vec<_>, _>>()?;
        let like = settings.iter().find(|(key, _)| *key == "like").map_or(name, |(_, like)| like);
        let mut kind = Self::built_in().into_iter().find(|it| it.name == like).ok_or(format!(
            "`{like}` is not car, van, truck or bus; write another type as tanker:like=truck,tonnes=40"
        ))?;
        if name.is_empty() || !name.chars().all(|it| it.is_alphanumeric() || "-_".contains(it)) {
            return Err(format!("a type's name has letters, digits, `-` and `_`, unlike `{name}`"));
        }
        kind.name = name.to_lowercase();
        for (key, value) in settings {
            let amount = value.parse().ok().filter(|it| (0.1..=1000.0).contains(it));
            let amount = amount.ok_or(format!("`{key}` takes a number from 0.1 to 1000, not `{value}`"));
            match key {
                "like" => {}
                "kmh" => kind.kmh = amount?,
                "tonnes" => kind.tonnes = amount?,
                "height" => kind.height = amount?,
                "seats" => {
                    kind.seats = value.parse().map_err(|_| format!("`{value}` is no number of seats"))?
                }
                _ => return Err(format!("`{key}` is not one of like, kmh, tonnes, height and seats")),
            }
        }
        Ok(kind)
    }
}
