/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/*
 * The socket that a thread in epoll, poll or select waited on: the one that has woken it. A wait
 * that nothing has ended has one only if the set is small, and holds a single socket whose far end
 * is due to send. An event loop's idle connection is no reason for its timer.
 */
#pragma once

#include "sources/waits/targets/sockets.bpf.h"

#define MAX_POLL_TRIES 8
#define MAX_POLL_ENTRIES 64
/* The nodes of a tree's first three levels, and of the fourth, numbered as in a heap. */
#define SMALL_TREE 8
#define NEXT_LEVEL_END 16

#pragma clang attribute push(__attribute__((preserve_access_index)), apply_to = record)

struct poll_table_entry {
	struct file *filp;
	struct {
		void *private;
		struct list_head entry;
	} wait;
};

struct poll_table_page {
	struct poll_table_entry *entry;
	struct poll_table_entry entries[];
};

struct poll_wqueues {
	struct poll_table_page *table;
	struct task_struct *polling_task;
	int triggered, inline_index;
	struct poll_table_entry inline_entries[1];
};

struct rb_node {
	struct rb_node *rb_right, *rb_left;
};

struct eventpoll {
	struct list_head rdllist;
	struct {
		struct {
			struct rb_node *rb_node;
		} rb_root;
	} rbr;
};

struct epitem {
	struct rb_node rbn;
	struct list_head rdllink;
	struct {
		struct file *file;
	} ffd;
};

#pragma clang attribute pop

/* What has been seen of a set. */
struct poll_set {
	uint64_t ready, socket; /* files */
	uint32_t has_others;	/* that are no sockets */
	uint32_t has_several;	/* sockets, or more than can be looked at */
};

static __always_inline void add_to_set(struct poll_set *set, uint64_t file)
{
	if (!socket_of(file))
		set->has_others = true;
	else if (set->socket && set->socket != file)
		set->has_several = true;
	else
		set->socket = file;
}

/* The file of the set's one socket, if its far end is due to send; else 0. */
static __noinline uint64_t sole_expectant(const struct poll_set *set)
{
	return set->socket && !set->has_several && expects_input(socket_of(set->socket))
		       ? set->socket
		       : 0;
}

/* False once there is no more to do. */
__noinline int add_poll_entry(struct poll_set *set, uint64_t address, uint32_t index)
{
	struct poll_wqueues *queues = (void *)address;
	struct poll_table_page *page = BPF_CORE_READ(queues, table);
	uint64_t size = bpf_core_type_size(struct poll_table_entry);
	uint32_t inlined = BPF_CORE_READ(queues, inline_index);
	void *entry = (void *)queues->inline_entries + index * size;
	uint64_t file, sk;

	if (index >= inlined) {
		entry = (void *)page->entries + (index - inlined) * size;
		if (!page || entry >= (void *)BPF_CORE_READ(page, entry))
			return false;
	}
	if (!set)
		return false;
	file = (uint64_t)READ_AT(poll_table_entry, entry, filp);
	add_to_set(set, file);
	if ((sk = socket_of(file)) && has_input(sk))
		set->ready = file;
	set->has_several |= page != NULL;
	return !set->ready;
}

/* An earlier call's may still be on the stack, but is in no wait queue. */
__noinline int is_live_poll(uint64_t task, uint64_t address)
{
	struct poll_wqueues *queues = (void *)address;
	struct list_head *link = &queues->inline_entries[0].wait.entry;

	return (uint64_t)BPF_CORE_READ(queues, polling_task) == task &&
	       BPF_CORE_READ(link, next, prev) == link;
}

/* The call's struct poll_wqueues is on its stack. It points to itself, and holds its files. */
__noinline int find_polled_socket(struct call *call)
{
	if (!call)
		return false;

	uint64_t offset =
		bpf_core_field_offset(struct poll_wqueues, inline_entries[0].wait.private);
	struct stack_search search = stack_search_of(call, -offset, ~0ULL);
	struct poll_set set = {0};

	search.relative = ~0ULL;
#pragma clang loop unroll(disable)
	for (int tries = 0;; tries++) {
		if (tries == MAX_POLL_TRIES || !search_stack(&search))
			return false;
		if (is_live_poll(call->task, search.at - offset))
			break;
	}
#pragma clang loop unroll(disable)
	for (int i = 0; i < MAX_POLL_ENTRIES && add_poll_entry(&set, search.at - offset, i); i++)
		;
	if (set.ready || (!set.has_several && !set.has_others))
		call->file = set.ready ?: set.socket;
	else if (!READ_AT(poll_wqueues, search.at - offset, triggered))
		call->file = sole_expectant(&set);
	return call->file != 0;
}

static __always_inline uint64_t file_of_item(void *member, uint64_t offset)
{
	return (uint64_t)READ_AT(epitem, member - offset, ffd.file);
}

/* False once there is no more to do. */
__noinline int add_epoll_node(struct poll_set *set, uint64_t root, uint32_t number)
{
	struct rb_node *node = (void *)root;

	for (uint32_t bit = SMALL_TREE / 2; bit; bit /= 2)
		if (node && number >= 2 * bit)
			node = number & bit ? BPF_CORE_READ(node, rb_right)
					    : BPF_CORE_READ(node, rb_left);
	if (!set || !node)
		return true;
	add_to_set(set, file_of_item(node, bpf_core_field_offset(struct epitem, rbn)));
	set->has_several |= number >= SMALL_TREE;
	return !set->has_several;
}

/* A thread sleeps only on an empty list of ready items, so the first of those has woken it. */
__noinline int find_epolled_socket(struct call *call)
{
	if (!call || !find_held_file(call, call->arguments[0]))
		return false;

	struct eventpoll *epoll = FILE_(call->file, private_data);
	struct list_head *first = BPF_CORE_READ(epoll, rdllist.next);
	uint64_t root = (uint64_t)BPF_CORE_READ(epoll, rbr.rb_root.rb_node);
	struct poll_set set = {0};

	if (first != &epoll->rdllist) {
		add_to_set(&set,
			   file_of_item(first, bpf_core_field_offset(struct epitem, rdllink)));
		call->file = set.socket;
		return set.socket != 0;
	}
#pragma clang loop unroll(disable)
	for (int number = 1; number < NEXT_LEVEL_END && add_epoll_node(&set, root, number);
	     number++)
		;
	call->file = sole_expectant(&set);
	return call->file != 0;
}
