#include "runtime/host/store/chromium_policy.h"

#include "runtime/lib/base/json.h"
#include "runtime/lib/base/pem.h"
#include "runtime/lib/base/text.h"

/* clang-format off */
static const char settings[] = "{"
	/* Neither would get through egress */
	"\"QuicAllowed\": false, \"DnsOverHttpsMode\": \"off\","
	/* Requests that no page made */
	"\"AutofillAddressEnabled\": false, \"AutofillCreditCardEnabled\": false,"
	"\"BrowserNetworkTimeQueriesEnabled\": false, \"BrowserSignin\": 0,"
	"\"ChromeVariations\": 2, \"ComponentUpdatesEnabled\": false,"
	"\"DefaultSearchProviderEnabled\": false, \"DNSInterceptionChecksEnabled\": false,"
	"\"MetricsReportingEnabled\": false, \"NetworkPredictionOptions\": 2,"
	"\"PasswordLeakDetectionEnabled\": false, \"PasswordManagerEnabled\": false,"
	"\"SafeBrowsingProtectionLevel\": 0,"
	"\"SpellcheckLanguageBlocklist\": [\"en-US\"],"
	"\"SyncDisabled\": true, \"TranslateEnabled\": false,"
	"\"CommandLineFlagSecurityWarningsEnabled\": false"
"}";
/* clang-format on */

void chromium_policy_write(struct buffer *out, struct span pem)
{
	json_auto_t *policy = must(json_loads(settings, 0, NULL));

	for (struct span block; pem_next_certificate(&pem, &block);) {
		auto_buffer struct buffer der = { 0 }, encoded = { 0 };

		if (!pem_decode(&der, block))
			continue;
		text_base64(&encoded, buffer_span(&der));
		json_array_append_new(json_member_array(policy, "CACertificates"),
				      json_from_span(buffer_span(&encoded)));
	}
	json_write(out, policy, JSON_INDENT(1));
}
