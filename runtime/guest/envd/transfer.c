#include "runtime/guest/envd/transfer.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/sendfile.h>
#include <sys/stat.h>
#include <sys/xattr.h>
#include <unistd.h>
#include <zlib.h>

#include "runtime/guest/envd/files.h"
#include "runtime/guest/envd/multipart.h"
#include "runtime/lib/base/fd.h"
#include "runtime/lib/base/path.h"
#include "runtime/lib/files/atomic_file.h"

#define METADATA_HEADER "x-metadata-"

enum { PIECE_BYTES = 256 * 1024, GZIP_WINDOW = 16 + MAX_WBITS, FILES_MAX = 100000 };

static const char *named_path(const struct call *call)
{
	return json_text(json_object_get(call->head, "query"), "path");
}

static int flush_frames(struct buffer *frames)
{
	int result = fd_write_all(STDOUT_FILENO, buffer_span(frames));

	buffer_truncate(frames, 0);
	return result;
}

/* A file that shrinks meanwhile leaves the reply cut short. */
static int send_whole(int file, uint64_t size, struct buffer *frames)
{
	for (uint64_t left; size > 0; size -= smaller(size, INT32_MAX)) {
		frame_add_header(frames, FRAME_DATA, left = smaller(size, INT32_MAX));
		if (flush_frames(frames) < 0)
			return -1;
		for (ssize_t sent; left > 0; left -= (uint64_t)sent)
			if ((sent = sendfile(STDOUT_FILENO, file, NULL, left)) <= 0)
				return -1;
	}
	return 0;
}

/* Those in /proc have no size, and those in /sys a false one. */
static int send_to_end(int file, struct buffer *frames)
{
	auto_buffer struct buffer piece = { 0 };
	ssize_t got;

	for (; (got = buffer_read(&piece, file, PIECE_BYTES)) > 0; buffer_truncate(&piece, 0)) {
		frame_add(frames, FRAME_DATA, buffer_span(&piece));
		if (flush_frames(frames) < 0)
			return -1;
	}
	return (int)got;
}

int transfer_download(struct call *call, struct error *err)
{
	auto_free char *path = call_resolve(named_path(call));
	auto_fd int file = open(path, O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
	auto_buffer struct buffer frames = { 0 };
	struct stat status;

	if (file < 0 || fstat(file, &status) < 0)
		return fail(err, errno, "cannot read '%s'", path);
	if (!S_ISREG(status.st_mode))
		return fail(err, ERR_INVALID, "'%s' is not a plain file; name one", path);

	bool is_empty = status.st_size == 0,
	     has_size =
		     pread(file, &(char){ 0 }, 1, is_empty ? 0 : status.st_size - 1) == !is_empty;
	reply_add_head(&frames, 200, "application/octet-stream",
		       has_size ? (uint64_t)status.st_size : UINT64_MAX);
	call->exit_code = (has_size ? send_whole(file, (uint64_t)status.st_size, &frames) :
				      send_to_end(file, &frames)) < 0;
	if (call->exit_code == 0) {
		reply_add_end(&frames);
		flush_frames(&frames);
	}
	return 0;
}

struct upload {
	struct call *call;
	char *path, *real; /* of the file in hand; NULL between files */
	int folder;
	struct atomic_file file;
	struct multipart parts;
	bool is_gzip;
	z_stream gzip;
	int gzip_state;
};

static void drop_file(struct upload *upload)
{
	atomic_file_discard(&upload->file);
	close_fd(&upload->folder);
	free(take_pointer(&upload->path));
	free(take_pointer(&upload->real));
}

static void upload_free(struct upload *upload)
{
	drop_file(upload);
	multipart_free(&upload->parts);
	inflateEnd(&upload->gzip);
}

/* As an editor saves: through a link, keeping the mode, all or nothing. */
static int begin_file(void *owner, const char *filename, struct error *err)
{
	struct upload *upload = owner;
	const char *named = named_path(upload->call);
	struct stat status = { .st_mode = S_IFREG | 0644 };

	if (!filename)
		return 0;
	if (json_array_size(upload->call->result) == (*named ? 1 : FILES_MAX))
		return fail(err, ERR_INVALID,
			    "the request has too many files; with a path in its URL, send one");
	upload->path = call_resolve(*named ? named : filename);
	upload->real = path_resolve(upload->path, NULL);
	if (!upload->real || (stat(upload->real, &status), !S_ISREG(status.st_mode)))
		return fail(err, ERR_INVALID, "'%s' is not a plain file; name a file to write",
			    upload->path);

	auto_free char *parent = path_parent(upload->real);
	if (path_make_folders(parent, 0755) < 0 ||
	    (upload->folder = open(parent, O_PATH | O_DIRECTORY | O_CLOEXEC)) < 0 ||
	    atomic_file_open(&upload->file, upload->folder) < 0 ||
	    fchmod(upload->file.fd, status.st_mode & ACCESSPERMS) < 0)
		return fail(err, errno, "cannot create '%s'", upload->path);
	return 0;
}

static int take_bytes(void *owner, struct span bytes, struct error *err)
{
	const struct upload *upload = owner;

	return upload->path && fd_write_all(upload->file.fd, bytes) < 0 ?
		       fail(err, errno, "cannot write '%s'", upload->path) :
		       0;
}

static int put_metadata(const struct upload *upload, json_t *entry, struct error *err)
{
	const char *header;
	json_t *value;

	json_object_foreach(json_object_get(upload->call->head, "headers"), header, value) {
		if (!span_starts(span_of(header), METADATA_HEADER))
			continue;

		const char *key = header + strlen(METADATA_HEADER);
		auto_free char *name = xformat(METADATA_PREFIX "%s", key);
		if (fsetxattr(upload->file.fd, name, json_string_value(value),
			      json_string_length(value), 0) < 0)
			return fail(err, ERR_INVALID,
				    "'%s' has no room for the metadata '%.100s' (%s); keep all of "
				    "it under 4 KiB",
				    upload->path, key, strerrordesc_np(errno));
		json_object_set(json_member_object(entry, "metadata"), key, value);
	}
	return 0;
}

static int end_file(void *owner, struct error *err)
{
	struct upload *upload = owner;

	if (!upload->path)
		return 0;

	auto_free char *name = path_leaf(upload->path), *real_name = path_leaf(upload->real);
	json_t *entry = must(json_object());
	json_array_append_new(upload->call->result, entry);
	json_put_text(entry, "name", name);
	json_put_text(entry, "path", upload->path);
	json_put_text(entry, "type", "file");
	if (put_metadata(upload, entry, err) < 0)
		return -1;
	if (atomic_file_publish(&upload->file, real_name) < 0)
		return fail(err, errno, "cannot write '%s'", upload->path);
	drop_file(upload);
	return 0;
}

static int take_plain(struct upload *upload, struct span bytes, struct error *err)
{
	return upload->parts.delimiter ? multipart_feed(&upload->parts, bytes, err) :
					 take_bytes(upload, bytes, err);
}

static int take_gzip(struct upload *upload, struct span bytes, struct error *err)
{
	auto_free char *piece = xmalloc(PIECE_BYTES);
	z_stream *gzip = &upload->gzip;

	gzip->next_in = (Bytef *)bytes.data;
	gzip->avail_in = (uInt)bytes.length;
	do {
		if (upload->gzip_state == Z_STREAM_END) /* a further member */
			inflateReset(gzip);
		gzip->next_out = (Bytef *)piece;
		gzip->avail_out = PIECE_BYTES;
		upload->gzip_state = inflate(gzip, Z_NO_FLUSH);
		if (upload->gzip_state < 0 && upload->gzip_state != Z_BUF_ERROR)
			return fail(err, ERR_INVALID,
				    "the body is not gzip; leave out Content-Encoding");
		if (take_plain(upload, (struct span){ piece, PIECE_BYTES - gzip->avail_out }, err) <
		    0)
			return -1;
	} while (gzip->avail_in > 0 || (gzip->avail_out == 0 && upload->gzip_state == Z_OK));
	return 0;
}

static int open_upload(struct upload *upload, struct error *err)
{
	const char *type = call_header(upload->call, "content-type"),
		   *coding = call_header(upload->call, "content-encoding");

	upload->is_gzip = strcmp(coding, "gzip") == 0;
	if (upload->is_gzip ? inflateInit2(&upload->gzip, GZIP_WINDOW) != Z_OK :
			      *coding && strcmp(coding, "identity") != 0)
		return fail(err, ERR_INVALID,
			    "cannot read the Content-Encoding '%.40s'; use gzip, or none", coding);
	if (span_starts(span_of(type), "multipart/form-data"))
		return multipart_open(&upload->parts, type, err);
	if (!*named_path(upload->call))
		return fail(err, ERR_INVALID, "the upload has no path; give one in the URL");
	return begin_file(upload, "", err);
}

int transfer_upload(struct call *call, struct error *err)
{
	cleanup_with(upload_free) struct upload upload = { call,
							   .folder = -1,
							   .file = ATOMIC_FILE_NONE,
							   { begin_file, take_bytes, end_file,
							     &upload } };
	unsigned type = FRAME_DATA;
	struct span bytes;

	call->result = must(json_array());
	if (open_upload(&upload, err) < 0)
		return -1;
	while (type == FRAME_DATA)
		if (call_read_frame(call, &type, &bytes, err) < 0 ||
		    (bytes.length > 0 &&
		     (upload.is_gzip ? take_gzip : take_plain)(&upload, bytes, err) < 0))
			return -1;
	if (upload.is_gzip && upload.gzip_state != Z_STREAM_END)
		return fail(err, ERR_INVALID, "the gzip stream is cut short; send it again");
	return upload.parts.delimiter ? multipart_finish(&upload.parts, err) :
					end_file(&upload, err);
}
