//! Certificate authorities and certificates generated for tests.

use rcgen::{BasicConstraints, Certificate, CertificateParams, CertifiedIssuer, DnType, IsCa, KeyPair, date_time_ymd};
use rustls::RootCertStore;

pub struct Authority(CertifiedIssuer<'static, KeyPair>);

pub struct Identity {
    pub certificate: Certificate,
    pub key: KeyPair,
}

impl Authority {
    pub fn new() -> Self {
        let params = mark_as_ca(build_params("authority.test", 2999));
        Self(CertifiedIssuer::self_signed(params, KeyPair::generate().unwrap()).unwrap())
    }

    pub fn issue_identity(&self, name: &str, expiry_year: i32) -> Identity {
        let key = KeyPair::generate().unwrap();
        Identity { certificate: build_params(name, expiry_year).signed_by(&key, &self.0).unwrap(), key }
    }

    pub fn to_pem(&self) -> String {
        self.0.pem()
    }

    pub fn build_root_store(&self) -> RootCertStore {
        let mut roots = RootCertStore::empty();
        roots.add(self.0.der().clone()).unwrap();
        roots
    }
}

impl Identity {
    /// Creates a self-signed certificate with the CA flag set, as `openssl req -x509` does.
    pub fn self_signed(name: &str, expiry_year: i32) -> Self {
        let key = KeyPair::generate().unwrap();
        Self { certificate: mark_as_ca(build_params(name, expiry_year)).self_signed(&key).unwrap(), key }
    }
}

fn build_params(name: &str, expiry_year: i32) -> CertificateParams {
    let mut params = CertificateParams::new([name.into()]).unwrap();
    params.distinguished_name.push(DnType::CommonName, name);
    params.not_after = date_time_ymd(expiry_year, 1, 1);
    params
}

fn mark_as_ca(mut params: CertificateParams) -> CertificateParams {
    params.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
    params
}
