#include "runtime/confined/image/input.h"

#include <errno.h>
#include <unistd.h>

#include "runtime/lib/files/disk_budget.h"

enum { BLOCK_BYTES = 256 * 1024 };

static la_ssize_t pass(struct input *input, struct span data, struct digest *digest,
		       uint64_t *total)
{
	*total += data.length;
	if (*total > INPUT_SLACK && (*total - INPUT_SLACK + 1) / 2 > input->most)
		return disk_fail_over_limit(input->most, &input->failure);
	if (digest->context)
		digest_add(digest, data);
	return (la_ssize_t)data.length;
}

static la_ssize_t read_stored(struct archive *decoder, void *argument, const void **ret_data)
{
	struct input *input = argument;
	ssize_t got = TEMP_FAILURE_RETRY(read(input->fd, input->block, BLOCK_BYTES));

	if (got < 0)
		return fail(&input->failure, errno, "cannot read it");
	*ret_data = input->block;
	return pass(input, (struct span){ input->block, (size_t)got }, &input->stored,
		    &input->stored_bytes);
}

int input_explain(const struct input *input, struct archive *reader, struct error *err)
{
	const char *reason = archive_error_string(reader);

	if (!*input->failure.text)
		return fail(err, ERR_INVALID, "it is not a tar archive, or is damaged: %s",
			    reason ? reason : "it ends too soon");
	*err = input->failure;
	return -1;
}

static void close_decoder(struct input *input)
{
	archive_read_free(take_pointer(&input->decoder));
}

int input_open(struct input *input, struct error *err)
{
	static int (*const supported[])(struct archive *) = {
		archive_read_support_filter_gzip, archive_read_support_filter_zstd,
		archive_read_support_filter_xz,   archive_read_support_filter_bzip2,
		archive_read_support_format_raw,  archive_read_support_format_empty,
	};
	struct archive_entry *whole;

	if ((input->stored_digest && digest_begin(&input->stored, input->stored_digest, err) < 0) ||
	    digest_begin(&input->plain, input->plain_digest, err) < 0)
		return -1;
	input->block = xcalloc(1, BLOCK_BYTES);
	input->decoder = must(archive_read_new());
	for (size_t i = 0; i < COUNT(supported); i++)
		supported[i](input->decoder);

	int result = archive_read_open(input->decoder, input, NULL, read_stored, NULL);
	if (result == ARCHIVE_OK)
		result = archive_read_next_header(input->decoder, &whole);
	if (result == ARCHIVE_EOF)
		close_decoder(input);
	else if (result != ARCHIVE_OK)
		return input_explain(input, input->decoder, err);
	return 0;
}

la_ssize_t input_read(struct archive *reader, void *argument, const void **ret_data)
{
	struct input *input = argument;
	size_t length = 0;
	la_int64_t offset;

	while (input->decoder && length == 0) {
		int result = archive_read_data_block(input->decoder, ret_data, &length, &offset);

		if (result == ARCHIVE_EOF)
			close_decoder(input);
		else if (result != ARCHIVE_OK)
			return input_explain(input, input->decoder, &input->failure);
	}
	if (!input->decoder)
		return 0;
	return pass(input, (struct span){ *ret_data, length }, &input->plain, &input->plain_bytes);
}

/* An archive ends before its padding does, and a decoder before whatever is appended. */
int input_finish(struct input *input, struct digits *ret_plain, struct error *err)
{
	const void *data;

	while (input_read(NULL, input, &data) > 0)
		continue;
	while (!*input->failure.text && input->stored_digest && read_stored(NULL, input, &data) > 0)
		continue;
	if (*input->failure.text) {
		*err = input->failure;
		return -1;
	}
	if (input->stored_digest && digest_end(&input->stored, NULL, err) < 0)
		return -1;
	return digest_end(&input->plain, ret_plain, err);
}

void input_close(struct input *input)
{
	close_decoder(input);
	digest_free(&input->stored);
	digest_free(&input->plain);
	free(take_pointer(&input->block));
}
