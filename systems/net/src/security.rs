//! The keys of a session, and the proof that both ends of a link have the passphrase.
//!
//! A host makes a key for each session, which no authority vouches for, so TLS alone encrypts and does not say to whom. Each
//! side therefore signs a secret that is exported from its own TLS connection, with a key that is stretched from the passphrase and
//! the host's public key. A proof is of no use on any other connection, so it cannot be replayed or passed on by a machine in between.

use std::num::NonZeroU32;
use std::sync::Arc;

use purlin::{Error, Result};
use quinn_proto::Connection;
use quinn_proto::crypto::rustls::{QuicClientConfig, QuicServerConfig};
use ring::rand::SystemRandom;
use ring::{hmac, pbkdf2};
use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::crypto::{CryptoProvider, verify_tls13_signature_with_raw_key};
use rustls::pki_types::{CertificateDer, PrivatePkcs8KeyDer, ServerName, UnixTime};
use rustls::server::AlwaysResolvesServerRawPublicKeys;
use rustls::sign::CertifiedKey;
use rustls::{DigitallySignedStruct, SignatureScheme};
use serde_bytes::ByteBuf;
use unicode_normalization::UnicodeNormalization;

use crate::protocol::PROTOCOL;
use crate::request::Passphrase;

/// What each guess costs someone who has posed as a host, and so has a guest's proof.
const ROUNDS: NonZeroU32 = NonZeroU32::new(100_000).unwrap();

#[allow(deprecated, reason = "the other provider, which has post-quantum key exchange, takes minutes to build")]
fn provider() -> Arc<CryptoProvider> {
    Arc::new(rustls::crypto::ring::default_provider())
}

fn no_randomness(_: ring::error::Unspecified) -> Error {
    Error::new("the system gives no random numbers")
}

pub fn random_token() -> Result<[u8; 16]> {
    Ok(ring::rand::generate(&SystemRandom::new()).map_err(no_randomness)?.expose())
}

/// With a new key, whose public half is returned too.
pub fn for_host() -> Result<(QuicServerConfig, Vec<u8>)> {
    let pair = ring::signature::Ed25519KeyPair::generate_pkcs8(&SystemRandom::new()).map_err(no_randomness)?;
    let key = rustls::crypto::ring::sign::any_eddsa_type(&PrivatePkcs8KeyDer::from(pair.as_ref()))?;
    let public = key.public_key().ok_or_else(|| Error::new("the session's key has no public half"))?.to_vec();
    let keys = AlwaysResolvesServerRawPublicKeys::new(Arc::new(CertifiedKey::new(vec![public.clone().into()], key)));
    let builder =
        rustls::ServerConfig::builder_with_provider(provider()).with_protocol_versions(&[&rustls::version::TLS13])?;
    let mut config = builder.with_no_client_auth().with_cert_resolver(Arc::new(keys));
    (config.alpn_protocols, config.send_tls13_tickets) = (vec![PROTOCOL.into()], 0);
    Ok((config.try_into()?, public))
}

pub fn for_guest() -> Result<QuicClientConfig> {
    let builder =
        rustls::ClientConfig::builder_with_provider(provider()).with_protocol_versions(&[&rustls::version::TLS13])?;
    let mut config =
        builder.dangerous().with_custom_certificate_verifier(Arc::new(AnyKey(provider()))).with_no_client_auth();
    (config.alpn_protocols, config.resumption) = (vec![PROTOCOL.into()], rustls::client::Resumption::disabled());
    Ok(config.try_into()?)
}

pub fn key_of_host(connection: &Connection) -> Option<Vec<u8>> {
    let keys = connection.crypto_session().peer_identity()?.downcast::<Vec<CertificateDer<'static>>>().ok()?;
    Some(keys.first()?.to_vec())
}

/// Takes any public key, from a host that shows that it has the private one.
#[derive(Debug)]
struct AnyKey(Arc<CryptoProvider>);

impl ServerCertVerifier for AnyKey {
    fn verify_server_cert(
        &self,
        _: &CertificateDer<'_>,
        _: &[CertificateDer<'_>],
        _: &ServerName<'_>,
        _: &[u8],
        _: UnixTime,
    ) -> Result<ServerCertVerified, rustls::Error> {
        Ok(ServerCertVerified::assertion())
    }

    fn verify_tls12_signature(
        &self,
        _: &[u8],
        _: &CertificateDer<'_>,
        _: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        Err(rustls::PeerIncompatible::Tls13RequiredForQuic.into())
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        key: &CertificateDer<'_>,
        signed: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        verify_tls13_signature_with_raw_key(
            message,
            &key.as_ref().into(),
            signed,
            &self.0.signature_verification_algorithms,
        )
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        vec![SignatureScheme::ED25519]
    }

    fn requires_raw_public_keys(&self) -> bool {
        true
    }
}

#[derive(Clone, Copy)]
pub enum Side {
    Host,
    Guest,
}

/// A passphrase as it holds for one session, or none.
pub struct Password(Option<hmac::Key>);

impl Password {
    pub fn new(passphrase: Option<&Passphrase>, key_of_host: &[u8]) -> Self {
        Self(passphrase.map(|Passphrase(text)| {
            let (text, mut key) = (text.nfc().collect::<String>(), [0; 32]);
            pbkdf2::derive(pbkdf2::PBKDF2_HMAC_SHA256, ROUNDS, key_of_host, text.as_bytes(), &mut key);
            hmac::Key::new(hmac::HMAC_SHA256, &key)
        }))
    }

    fn secret(side: Side, connection: &Connection) -> Option<[u8; 32]> {
        let (mut secret, session) = ([0; 32], connection.crypto_session());
        session.export_keying_material(&mut secret, b"EXPORTER-purlin-passphrase", &[side as u8]).ok().map(|()| secret)
    }

    pub fn prove(&self, side: Side, connection: &Connection) -> Option<ByteBuf> {
        Some(hmac::sign(self.0.as_ref()?, &Self::secret(side, connection)?).as_ref().to_vec().into())
    }

    /// The error is worded for the guest.
    pub fn check(&self, proof: Option<&ByteBuf>, side: Side, connection: &Connection) -> Result<()> {
        let is_right =
            |key, proof| Self::secret(side, connection).is_some_and(|it| hmac::verify(key, &it, proof).is_ok());
        match (&self.0, proof, side) {
            (None, None, _) => Ok(()),
            (Some(key), Some(proof), _) if is_right(key, proof) => Ok(()),
            (.., Side::Host) => Err(Error::new("the host does not have the passphrase")),
            (Some(_), Some(_), _) => Err(Error::new("the passphrase is wrong")),
            (Some(_), None, _) => Err(Error::new("the session needs a passphrase")),
            (None, Some(_), _) => Err(Error::new("the session has no passphrase")),
        }
    }
}
