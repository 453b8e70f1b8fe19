use oxigraph::model::NamedNodeRef;

pub const PREFIXES: [(&str, &str); 6] = [
    ("pampero", PAMPERO),
    ("geo", "http://www.w3.org/2003/01/geo/wgs84_pos#"),
    ("owl", OWL),
    ("rdf", "http://www.w3.org/1999/02/22-rdf-syntax-ns#"),
    ("rdfs", "http://www.w3.org/2000/01/rdf-schema#"),
    ("xsd", "http://www.w3.org/2001/XMLSchema#"),
];
pub const PAMPERO: &str = "urn:pampero:";
pub const OWL: &str = "http://www.w3.org/2002/07/owl#";
/// What relative IRIs are resolved against.
pub const BASE: &str = "pampero://catalogue/";

macro_rules! terms {
    ($namespace:literal: $($name:ident $local:literal),+) => {
        $(pub const $name: NamedNodeRef<'static> = NamedNodeRef::new_unchecked(concat!($namespace, $local));)+
    };
}

terms!("urn:pampero:":
    SOURCE "Source", STREAM "Stream", CONNECTOR "connector", SETTINGS "settings", LABEL "label",
    NAME "name", FIELD "field", PUBLISHER "publisher",
    RATE "rate", LOSS "loss", AVAILABILITY "availability", READERS "readers",
    STATED "stated"
);
terms!("http://www.w3.org/2003/01/geo/wgs84_pos#": LATITUDE "lat", LONGITUDE "long");
terms!("http://www.w3.org/2002/07/owl#":
    THING "Thing", NOTHING "Nothing", EQUIVALENT_CLASS "equivalentClass", EQUIVALENT_PROPERTY "equivalentProperty",
    INVERSE_OF "inverseOf", DISJOINT_WITH "disjointWith", COMPLEMENT_OF "complementOf",
    PROPERTY_DISJOINT_WITH "propertyDisjointWith", TRANSITIVE "TransitiveProperty", SYMMETRIC "SymmetricProperty",
    ASYMMETRIC "AsymmetricProperty", IRREFLEXIVE "IrreflexiveProperty", FUNCTIONAL "FunctionalProperty",
    INVERSE_FUNCTIONAL "InverseFunctionalProperty"
);

pub const OWN: [NamedNodeRef<'static>; 12] =
    [SOURCE, STREAM, CONNECTOR, SETTINGS, LABEL, NAME, FIELD, PUBLISHER, RATE, LOSS, AVAILABILITY, READERS];
/// A new value takes the place of the old.
pub const SINGLE_VALUED: [NamedNodeRef<'static>; 4] = [CONNECTOR, SETTINGS, LATITUDE, LONGITUDE];
pub const MEASURED: [NamedNodeRef<'static>; 4] = [RATE, LOSS, AVAILABILITY, READERS];
