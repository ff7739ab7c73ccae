//! What is read from a certificate in PEM.

use jiff::Timestamp;
use x509_parser::pem::parse_x509_pem;

pub struct Certificate {
    /// The subject and the alternative names, which say what it is for.
    pub names: (String, Vec<String>),
    pub expires: Timestamp,
    /// After two thirds of its life.
    pub renewal: Timestamp,
}

impl Certificate {
    /// The first certificate of `text`, if that starts with one.
    pub fn read(text: &str) -> Option<Self> {
        let text = Some(text.trim_start()).filter(|text| text.starts_with("-----BEGIN CERTIFICATE-----"))?;
        let (_, block) = parse_x509_pem(text.as_bytes()).ok()?;
        let parsed = block.parse_x509().ok()?;
        let (start, end) = (parsed.validity().not_before.timestamp(), parsed.validity().not_after.timestamp());
        let alternatives = parsed.subject_alternative_name().ok()?;
        let mut others: Vec<_> =
            alternatives.iter().flat_map(|names| &names.value.general_names).map(|name| format!("{name:?}")).collect();
        others.sort();
        Some(Self {
            names: (parsed.subject().to_string(), others),
            expires: Timestamp::from_second(end).ok()?,
            renewal: Timestamp::from_second(end - (end - start) / 3).ok()?,
        })
    }
}
