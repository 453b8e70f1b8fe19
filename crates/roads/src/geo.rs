use serde::{Deserialize, Serialize};

const METRES_A_DEGREE: f64 = 111_195.0;

#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
pub struct Point {
    pub lat: f64,
    pub lon: f64,
}

impl Point {
    /// `None` if it is not on the globe.
    pub fn new(lat: f64, lon: f64) -> Option<Self> {
        (lat.abs() <= 90.0 && lon.abs() <= 180.0).then_some(Self { lat, lon })
    }

    /// Metres east and north of `origin`, on a plane that touches the globe there.
    pub fn offset_from(self, origin: Self) -> [f64; 2] {
        let east = (self.lon - origin.lon) * origin.lat.to_radians().cos();
        [east * METRES_A_DEGREE, (self.lat - origin.lat) * METRES_A_DEGREE]
    }

    pub fn moved(self, [east, north]: [f64; 2]) -> Self {
        let lon = self.lon + east / METRES_A_DEGREE / self.lat.to_radians().cos();
        Self { lat: self.lat + north / METRES_A_DEGREE, lon }
    }

    pub fn metres_to(self, other: Self) -> f64 {
        let [east, north] = other.offset_from(self.towards(other, 0.5));
        2.0 * east.hypot(north)
    }

    pub fn towards(self, other: Self, share: f64) -> Self {
        Self {
            lat: self.lat + (other.lat - self.lat) * share,
            lon: self.lon + (other.lon - self.lon) * share,
        }
    }

    /// How many metres it is from a line, and the share of the line that lies before its nearest point.
    pub fn beside(self, [start, end]: [Self; 2]) -> (f64, f64) {
        let ([x, y], [x1, y1]) = (start.offset_from(self), end.offset_from(self));
        let (dx, dy) = (x1 - x, y1 - y);
        let share = (-(x * dx + y * dy) / (dx * dx + dy * dy).max(f64::MIN_POSITIVE)).clamp(0.0, 1.0);
        ((x + dx * share).hypot(y + dy * share), share)
    }
}

impl std::fmt::Display for Point {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(f, "{:.5},{:.5}", self.lat, self.lon)
    }
}

#[derive(Debug, Clone, Copy, Serialize)]
pub struct Bounds {
    pub south_west: Point,
    pub north_east: Point,
}

impl Bounds {
    pub(crate) fn of(points: &[Point]) -> Option<Self> {
        let corner = |pick: fn(f64, f64) -> f64| {
            points.iter().copied().reduce(|a, b| Point { lat: pick(a.lat, b.lat), lon: pick(a.lon, b.lon) })
        };
        Some(Self { south_west: corner(f64::min)?, north_east: corner(f64::max)? })
    }

    pub fn centre(&self) -> Point {
        self.south_west.towards(self.north_east, 0.5)
    }
}
