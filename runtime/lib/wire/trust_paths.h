/* Where each distribution keeps the roots that it trusts: on the host, and for programs inside. */
#pragma once

#include "runtime/lib/wire/layout.h"

/* A row applies to a host or an image with the folder `sign`. The host's first bundle is used. */
static const struct trust_path {
	const char *sign, *path;
	const char *file; /* which of the sandbox's stores belongs there */
} trust_paths[] = {
	/* Debian, Alpine, Arch and NixOS */
	{ "etc", "etc/ssl/certs/ca-certificates.crt", TRUST_BUNDLE },
	{ "etc/ssl/certs/java", "etc/ssl/certs/java/cacerts", TRUST_JAVA },
	{ "nix", "etc/ssl/certs/ca-bundle.crt", TRUST_BUNDLE },
	{ "etc/ca-certificates/extracted", "etc/ca-certificates/extracted/tls-ca-bundle.pem",
	  TRUST_BUNDLE },
	{ "etc/ca-certificates/trust-source", "etc/ca-certificates/trust-source/anchors/cordon.pem",
	  TRUST_CA },
	/* Fedora */
	{ "etc/pki/ca-trust", "etc/pki/ca-trust/extracted/pem/tls-ca-bundle.pem", TRUST_BUNDLE },
	{ "etc/pki/ca-trust", "etc/pki/ca-trust/extracted/java/cacerts", TRUST_JAVA },
	{ "etc/pki/ca-trust", "etc/pki/ca-trust/source/anchors/cordon.pem", TRUST_CA },
	{ "etc/pki", "etc/pki/tls/certs/ca-bundle.crt", TRUST_BUNDLE },
	{ "etc/pki", "etc/pki/tls/cert.pem", TRUST_BUNDLE },
	{ "etc/pki/java", "etc/pki/java/cacerts", TRUST_JAVA },
	/* SUSE */
	{ "var/lib/ca-certificates", "var/lib/ca-certificates/ca-bundle.pem", TRUST_BUNDLE },
	{ "var/lib/ca-certificates", "var/lib/ca-certificates/java-cacerts", TRUST_JAVA },
	{ "etc/pki/trust", "etc/pki/trust/anchors/cordon.pem", TRUST_CA },
	{ "var/lib/ca-certificates", "etc/ssl/ca-bundle.pem", TRUST_BUNDLE },
	/* OpenSSL's own default */
	{ "etc", "etc/ssl/cert.pem", TRUST_BUNDLE },
};

enum { TRUST_BUNDLE_MAX = 16 << 20 };

/* The file of the roots that the host trusts, or NULL. */
char *trust_host_bundle(void);
