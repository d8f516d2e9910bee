//! The registry of built-in predicates, which both engines and every tool consult.
//!
//! It is also the allow-list: any other goal calls the user predicate of that name, so no goal
//! can access files or processes. An entry must mark each argument that the built-in calls.
//!
//! An entry is `name/arity,arity...` or `name(modes|modes...)`, with one mode for each argument:
//!
//! | Mode | Argument |
//! |---|---|
//! | A digit | A goal, which is called with that many more arguments |
//! | `?`, `+`, `-`, `i` | Any term, bound, unbound, a number |
//! | `L`, `D` | A list; a compound that is not a list, as a data structure or expression |
//! | `G` | A call of a built-in or of a predicate that has clauses |
//! | `M`, `S`, `F`, `O` | A module name, a stream alias, a file name, a mode of `open/3` |
//!
//! The modes other than digits distinguish a call of an unavailable built-in from a belief of
//! the same name, such as `time(3)`. See [`is_missing`].

use std::sync::LazyLock;

use rustc_hash::{FxBuildHasher, FxHashMap};

use super::solver::NativeBuiltin::{
    self, Between, DeepTest, Function, Length, Member, Memberchk, TypeTest,
};
use super::solver::{get_list_length, lists};
use super::{BeliefBase, split_clause};
use crate::term::{Functor, Symbol, Term, ensure_stack_capacity};
use Availability::{Core, Imported, Overridable};
use BuiltinKind::{Dialect, Inline, Library, Lists, Scryer, Text, Wrapper};

/// How a query that runs in Scryer calls a built-in.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum BuiltinKind {
    /// Expanded inline by the translator.
    Inline,
    /// Implemented by Scryer, under the same name.
    Scryer,
    /// Like `Scryer`, but it can enumerate lists without bound, so each solution polls the host.
    Lists,
    /// Implemented in `lang/library.pl`, with the prefix `dialect_`.
    Dialect,
    /// Implemented by the host, in `scryer/text.rs` or `scryer/output.rs`.
    Text,
    /// Implemented by the named Scryer library.
    Library(&'static str),
    /// Like `Dialect`, and the implementation calls the named Scryer library.
    Wrapper(&'static str),
}

/// Which programs can call a built-in.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Availability {
    /// Every program, and none can redefine it.
    Core,
    /// Every program that has no predicate of that name.
    Overridable,
    /// Like `Overridable`, after `use_module` of the named library.
    Imported(&'static str),
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Builtin {
    /// `None` if duapl does not support it.
    pub(super) definition: Option<(Availability, BuiltinKind)>,
    /// The fast path of the native solver.
    pub(super) native: Option<NativeBuiltin>,
    /// `None` if the functor alone identifies a call of the built-in.
    modes: Option<&'static str>,
}

/// The built-ins that the native solver also implements.
const NATIVE_BUILTINS: &[(Availability, BuiltinKind, &str, NativeBuiltin)] = &[
    (Core, Scryer, "var/1", TypeTest(|term| matches!(term, Term::Variable(_)))),
    (Core, Scryer, "nonvar/1", TypeTest(|term| !matches!(term, Term::Variable(_)))),
    (Overridable, Scryer, "atom/1", TypeTest(|term| matches!(term, Term::Atom(_)))),
    (Overridable, Scryer, "number/1", TypeTest(Term::is_number)),
    (
        Overridable,
        Scryer,
        "integer/1",
        TypeTest(|term| matches!(term, Term::Integer(_) | Term::Big(_))),
    ),
    (Overridable, Scryer, "float/1", TypeTest(|term| matches!(term, Term::Float(_)))),
    (
        Overridable,
        Scryer,
        "atomic/1",
        TypeTest(|term| term.is_number() || matches!(term, Term::Atom(_))),
    ),
    (Overridable, Scryer, "compound/1", TypeTest(|term| matches!(term, Term::Compound(_)))),
    (Overridable, Scryer, "ground/1", DeepTest(Term::is_ground)),
    (Overridable, Dialect, "is_list/1", DeepTest(|term| get_list_length(term).is_some())),
    (Overridable, Lists, "member/2", Member),
    (Overridable, Lists, "memberchk/2", Memberchk),
    (Overridable, Dialect, "length/2", Length),
    (Overridable, Dialect, "between/3", Between),
    (Overridable, Dialect, "msort/2", Function(lists::sort_list)),
    (Overridable, Dialect, "sort/2", Function(lists::sort_distinct_elements)),
    (Overridable, Lists, "reverse/2", Function(lists::reverse_list)),
    (Overridable, Lists, "append/3", Function(lists::append_lists)),
    (Overridable, Dialect, "last/2", Function(lists::get_last_element)),
    (Overridable, Lists, "nth0/3", Function(lists::get_nth_element::<0>)),
    (Overridable, Lists, "nth1/3", Function(lists::get_nth_element::<1>)),
    (Overridable, Dialect, "sumlist/2 sum_list/2", Function(lists::sum_list)),
    (Overridable, Dialect, "max_list/2", Function(lists::find_max_element)),
    (Overridable, Dialect, "min_list/2", Function(lists::find_min_element)),
];

const BUILTINS: &[(Availability, BuiltinKind, &str)] = &[
    (Core, Inline, r",(0,0) ;(0,0) ->(0,0) \+(0) not(0) !/0 :-/2 once(0) forall(0,0)"),
    (Core, Inline, "bagof(?,0,?) setof(?,0,?) call(0) call(1,?) call(2,?,?) call(3,?,?,?)"),
    (Core, Inline, "call(4,?,?,?,?) call(5,?,?,?,?,?) call(6,?,?,?,?,?,?) call(7,?,?,?,?,?,?,?)"),
    (Core, Inline, r"is/2 </2 >/2 =</2 >=/2 =:=/2 =\=/2"),
    (Core, Scryer, r"true/0 fail/0 false/0 =/2 \=/2 ==/2 \==/2"),
    (Core, Dialect, "findall(?,0,?) $fold/4"),
    (Core, Dialect, "@</2 @>/2 @=</2 @>=/2 =../2 catch(0,?,0) throw/1"),
    (Core, Dialect, "assert/1 asserta/1 assertz/1 retract/1 retractall/1"),
    (Overridable, Inline, "phrase/2,3"),
    (
        Overridable,
        Scryer,
        "callable/1 subsumes_term/2 acyclic_term/1 succ/2 call_nth(0,?) countall(0,?)",
    ),
    (Overridable, Lists, "append/2 select/3 same_length/2 nth0/4 nth1/4"),
    (Overridable, Lists, "list_to_set/2 transpose/2 permutation/2"),
    (Overridable, Lists, "maplist(1,?) maplist(2,?,?) maplist(3,?,?,?) maplist(4,?,?,?,?)"),
    (
        Overridable,
        Lists,
        "maplist(5,?,?,?,?,?) maplist(6,?,?,?,?,?,?) foldl(3,?,?,?) foldl(4,?,?,?,?)",
    ),
    (Overridable, Dialect, "ignore(0) ^(?,0) repeat/0 aggregate_all(?,0,?) clause/2 abolish/1"),
    (
        Overridable,
        Dialect,
        "copy_term/2 term_variables/2 unify_with_occurs_check/2 findall(?,0,?,?)",
    ),
    (Overridable, Dialect, "functor/3 arg/3 compare/3 plus/3 numlist/3"),
    (Overridable, Dialect, "sort/4 keysort/2 predsort(3,?,?)"),
    (Overridable, Dialect, "nextto/3 selectchk/3 delete/3 flatten/2"),
    (Overridable, Dialect, "subset/2 subtract/3 intersection/3 union/3"),
    (Overridable, Dialect, "include(1,?,?) exclude(1,?,?) partition(1,?,?,?)"),
    (Overridable, Dialect, "list_max/2 list_min/2 max_member/2 min_member/2"),
    (
        Overridable,
        Text,
        "atom_length/2 atom_chars/2 atom_codes/2 char_code/2 atom_concat/3 sub_atom/5",
    ),
    (
        Overridable,
        Text,
        "number_codes/2 number_chars/2 atom_number/2 upcase_atom/2 downcase_atom/2",
    ),
    (Overridable, Text, "atomic_list_concat/2 atomic_list_concat/3"),
    (
        Overridable,
        Text,
        "write/1 writeln/1 writeq/1 write_canonical/1 put_char/1 nl/0 format/1 format/2",
    ),
    (Overridable, Library("dif"), "dif/2"),
    (Overridable, Library("freeze"), "freeze(?,0)"),
    (Overridable, Library("when"), "when(?,0)"),
    (Overridable, Library("error"), "must_be/2 can_be/2"),
    (Overridable, Library("pairs"), "pairs_keys_values/3 pairs_keys/2 pairs_values/2"),
    (Overridable, Library("pairs"), "group_pairs_by_key/2 map_list_to_pairs(2,?,?)"),
    (
        Overridable,
        Dialect,
        "empty_assoc/1 is_assoc/1 assoc_to_list/2 assoc_to_keys/2 assoc_to_values/2 gen_assoc/3
         get_assoc/3 get_assoc/5 list_to_assoc/2 map_assoc(1,?) map_assoc(2,?,?) max_assoc/3
         min_assoc/3 ord_list_to_assoc/2 put_assoc/4 del_assoc/4 del_min_assoc/4 del_max_assoc/4",
    ),
    (
        Overridable,
        Dialect,
        "is_ordset/1 list_to_ord_set/2 ord_add_element/3 ord_del_element/3 ord_selectchk/3
         ord_intersect/2 ord_intersect/3 ord_intersection/2 ord_intersection/3 ord_intersection/4
         ord_disjoint/2 ord_subtract/3 ord_union/2 ord_union/3 ord_union/4 ord_subset/2 ord_empty/1
         ord_memberchk/2 ord_symdiff/3 ord_seteq/2",
    ),
    (Imported("dcgs"), Library("dcgs"), "seq(?,L,?|L,?,?) seqq/3 .../2"),
    (Imported("random"), Dialect, "random(-) random_integer/3 maybe()"),
    (Imported("terms"), Library("terms"), "numbervars/3"),
    (
        Imported("clpz"),
        Library("clpz"),
        r"#\/1,2 #<==>/2 #==>/2 #<==/2 #\//2 #/\/2 #=/3 #</3 clpz_t/2 in(?,D) ins/2 label(L)
          labeling/2 indomain/1 all_different/1 all_distinct/1 nvalue/2 sum(L,?,?) scalar_product/4
          tuples_in/2 lex_chain/1 serialized/2 global_cardinality/2,3 circuit(L) cumulative(L)
          cumulative(L,?) disjoint2/1 element(?,L,?) automaton(?,L,L) automaton/8 chain(?,L) fd_var/1
          fd_inf/2 fd_sup/2 fd_size/2 fd_dom/2",
    ),
    (Imported("clpz"), Wrapper("clpz"), r"#=/2 #\=/2 #>/2 #</2 #>=/2 #=</2 zcompare/3"),
    (
        Imported("clpb"),
        Library("clpb"),
        "sat(D) taut/2 labeling(L) sat_count/2 weighted_maximum/3 random_labeling/2",
    ),
    (
        Imported("reif"),
        Library("reif"),
        "if_(1,0,0) =/3 dif/3 ,(1,1,?) ;(1,1,?) cond_t(1,0,?) memberd_t/3 tfilter(2,?,?)
         tmember(2,?) tmember_t(2,?,?) tpartition(2,?,?,?)",
    ),
    (
        Imported("queues"),
        Library("queues"),
        "queue(D) queue(?,D) queue_head/3 queue_head_list/3 queue_last/3 queue_last_list/3
         list_queue/2 queue_length(D,?)",
    ),
    (
        Imported("ugraphs"),
        Library("ugraphs"),
        "add_edges/3 add_vertices/3 complement(L,?) compose(L,L,?) del_edges/3 del_vertices/3
         edges(L,?) neighbors(?,L,?) neighbours(?,L,?) reachable(?,L,?) top_sort/2,3
         transitive_closure/2 transpose_ugraph/2 vertices(L,?) vertices_edges_to_ugraph/3
         ugraph_union/3 connect_ugraph/3",
    ),
];

/// The built-ins of ISO Prolog, Scryer Prolog and SWI-Prolog that duapl does not support.
const UNSUPPORTED_BUILTINS: &[&str] = &[
    // Control, modules and lambdas.
    r"*->/2 :(M,?|+,G) :/3,4,5,6,7,8,9 >>/2,3,4,5,6,7,8,9 \/1,2,3,4,5,6,7,8 ^/3,4,5,6,7,8,9
      +\/2,3,4,5,6,7,8,9 call/9,10,11 apply(?,L) maplist/8,9 phrase/4,5 call_dcg/3 call_cleanup/2,3
      setup_call_cleanup/3 setup_call_catcher_cleanup/4 catch_with_backtrace/3
      call_with_depth_limit/3 call_with_inference_limit/3 call_with_time_limit/2
      call_residue_vars/2 call_time/2 time(G) profile(G) assertion(G) reset(G,?,?) snapshot(G)
      transaction(G) tnot/1 abolish_all_tables/0 halt() halt(i) abort() frozen(-,-) strip_module/3
      context_module/1",
    // Solutions.
    "foreach/2 aggregate(?,G,?) aggregate(?,?,G,?) aggregate_all/4 findnsols/4,5 distinct(G)
      distinct(?,G) reduced(G) limit(?,G) offset(?,G) order_by/2 group_by/4 free_variables/4",
    // The database, flags and global variables.
    "assert/2 asserta/2 assertz/2 clause/3 nth_clause/3 abolish/2 dynamic(D|L) discontiguous/1
      multifile/1 table(D) initialization/1,2 consult(+) reconsult/1 ensure_loaded/1 load_files/1,2
      use_module/1,2 make() listing() listing(+) current_predicate/1,2 predicate_property/2
      current_functor/2 current_atom/1 op(i,+,+) current_op/3 char_conversion/2
      current_char_conversion/2 set_prolog_flag/2 current_prolog_flag/2 create_prolog_flag/3
      style_check/1 flag(+,-,?) get_flag/2 set_flag/2 recorda/2,3 recordz/2,3 recorded(+,-)
      recorded(+,?,-) b_getval/2 b_setval/2 nb_getval/2 nb_setval/2 nb_current/2 nb_delete/1
      bb_get/2 bb_put/2 bb_b_put/2 gensym/2 reset_gensym/0,1 expand_term/2 expand_goal/2
      dcg_translate_rule/2",
    // Terms and errors.
    r"=@=/2 \=@=/2 ?=/2 variant(D,D) subsumes/2 subsumes_chk/2 term_subsumer/3 unifiable/3
      same_term/2 cyclic_term/1 nonground/2 string(+) rational(+) rational/3 blob(+,-) is_dict/1,2
      get_dict/3 put_dict/3,4 dict_pairs/3 functor/4 compound_name_arguments/3
      compound_name_arity/3 same_functor/2,3,4 setarg/3 nb_setarg/3 copy_term/3,4 copy_term_nat/2
      duplicate_term/2 term_variables/3 term_singletons/2 term_hash/2,4 variant_sha1/2 term_size/2
      numbervars/1,4 varnumbers/2,3 var_number/2 sub_term/2 sub_var/2 contains_term/2
      contains_var/2 free_of_term/2 free_of_var/2 occurrences_of_term/3 occurrences_of_var/3
      mapargs/3 mapsubterms/3 foldsubterms/4,5 attvar/1 get_attr/3 put_attr/3 del_attr/2
      get_attrs/2 put_attrs/2 get_atts/2 put_atts/2 term_attvars/2 is_of_type/2
      instantiation_error/0,1 uninstantiation_error/1 type_error/2,3 domain_error/2,3
      existence_error/2,3 permission_error/3 representation_error/1 resource_error/1 syntax_error/1
      atom_si/1 integer_si/1 atomic_si/1 list_si/1 chars_si/1 dif_si/2",
    // Numbers, random numbers and time.
    "divmod/4 nth_integer_root_and_remainder/4 bounded_number/3 float_class/2 float_parts/4
      truncate(+,-) expmod/4 lcm(i,i,-) lsb/2 msb/2 popcount/2 gen_int/1 gen_nat/1 numlist/2
      repeat(i) random(+,+,-) random_between/3 random_member/2 random_select/3 random_subseq/3
      random_permutation/2 random_perm2/4 random_numlist/4 randseq/3 randset/3 maybe(i) maybe(i,i)
      set_random/1 getrand/1 setrand/1 random_property/1 get_time/1 current_time(-) format_time/3,4
      parse_time/2,3 stamp_date_time/3 date_time_stamp/2 date_time_value/3 day_of_the_week(D,?)
      sleep(i) statistics() statistics(+,-)",
    // Lists and other collections.
    "prefix(L,?|?,L) select(?,L,?,?|?,?,?,L) selectchk/4 proper_length/2 proper_list/1 clumped/2
      max_member/3 min_member/3 is_set/1 subseq/3 sublist(?,L,?) delete_nth0/3 delete_nth1/3
      merge(L,L,?) merge_set/3 checklist(?,L) partition(?,L,?,?,?) partition/6 convlist/3 foldl/6,7
      scanl/4,5,6,7 transpose_pairs/2 locale_sort/2 option(D,L) option(D,L,?) select_option/3,4
      merge_options/3 add_to_heap/4 delete_from_heap/4 empty_heap/1 get_from_heap/4 heap_size/2
      heap_to_list/2 is_heap/1 list_to_heap/2 merge_heaps/3 min_of_heap/3,5 singleton_heap/3
      rb_new/1 rb_empty/1 rb_lookup/3 rb_update/4,5 rb_apply/4 rb_insert/4 rb_insert_new/4
      rb_delete/3,4 rb_visit/2 rb_keys/2 rb_map/2,3 rb_fold/4 rb_min/3 rb_max/3 rb_del_min/4
      rb_del_max/4 rb_next/4 rb_previous/4 rb_size/2 rb_in/3 list_to_rbtree/2 ord_list_to_rbtree/2
      is_rbtree/1 empty_nb_set/1 add_nb_set/2,3 gen_nb_set/2 size_nb_set/2 nb_set_to_list/2
      ht_new/1 ht_put/3 ht_get/3",
    // Text.
    "name(+,-|?,L) char_type/2 code_type/2 to_lower/2 to_upper/2 is_alpha/1 is_alnum/1 is_digit/1
      is_lower/1 is_upper/1 is_space/1 is_punct/1 atom_string/2 atom_to_term/3 atom_to_chars/2
      atom_prefix/2 atomic_concat/3 concat(+,+,-) concat_atom/2,3 sub_atom_icasechk/3
      term_to_atom/2 term_string/2,3 number_string/2 normalize_space/2 split_string/4 sub_string/5
      string_chars/2 string_code/3 string_codes/2 string_concat/3 string_length/2 string_lower/2
      string_upper/2 string_lines/2 string_to_atom/2 string_to_list/2 text_concat/3
      text_to_string/2 atomics_to_string/2,3 wildcard_match/2 read_term_from_atom/3
      read_from_chars/2 read_term_from_chars/3 read_from_codes/2 write_term_to_chars/3
      write_to_chars/2 write_to_codes/2 format_to_chars/3 format_to_codes/3 format_/4 sformat/2,3
      swritef/2,3 chars_utf8bytes/2 chars_base64/3",
    // Input and output.
    "open(?,O,?) open(?,O,?,?) close(S) close(S,?) see(F) seen() seeing(S) tell(F) told()
      telling(S) append/1 open_string/2 open_null_stream/1 current_input/1 current_output/1
      set_input/1 set_output/1 set_stream/2 stream_property/2 set_stream_position/2 is_stream/1
      at_end_of_stream/0,1 flush_output/0,1 ttyflush/0 read(-) read(S,?) read_term/2,3
      read_string/3,5 read_line_to_string/2 read_line_to_codes/2,3 read_stream_to_codes/2,3
      read_file_to_codes/3 read_file_to_string/3 read_file_to_terms/3 readln/1 csv_read_file/2,3
      csv_write_file/2,3 phrase_from_file/2,3 phrase_to_file/2,3 get(-) get(S,?) get0/1,2
      get_byte/1,2 get_char/1,2 get_code/1,2 get_single_char/1 get_n_chars/3 get_line_to_chars/3
      peek_byte/1,2 peek_char/1,2 peek_code/1,2 prompt(-,+) put(i) put(S,?) put_byte/1,2 put_char/2
      put_code/1,2 nl/1 tab(+) tab(S,?) write(S,?) writeln/2 writeq/2 write_canonical/2
      write_term/2,3 write_ln/1 writef/1,2 print(+) print(S,?) display(+) format/3 ansi_format/3
      portray_clause/1,2,3 print_message/2 print_message_lines/3 print_term/2 with_output_to/2",
    // The operating system, threads and the debugger.
    "shell(+) shell(+,-) process_create/3 getenv/2 setenv/2 unsetenv/1 argv/1 working_directory/2
      absolute_file_name/2,3 access_file/2 exists_file/1 exists_directory/1 file_exists/1
      directory_exists/1 directory_files/2 expand_file_name/2 file_base_name/2
      file_directory_name/2 file_name_extension/3 size_file/2 time_file/2 tmp_file/2 delete_file/1
      rename_file/2 make_directory/1 delete_directory/1 thread_create/2,3 thread_join/1,2
      thread_self/1 thread_send_message/2 thread_get_message/1,2 message_queue_create/1
      mutex_create/1 with_mutex/2 concurrent_maplist/2,3,4 first_solution/3 engine_create/3
      engine_next/2 trace() notrace/0 debug() debug(?,?,L) nodebug/0,1 garbage_collect/0",
];

/// The names that `use_module(library(...))` accepts.
pub(crate) const LIBRARIES: &[&str] = &[
    "aggregate",
    "apply",
    "assoc",
    "between",
    "clpb",
    "clpz",
    "dcgs",
    "dif",
    "error",
    "format",
    "freeze",
    "iso_ext",
    "lists",
    "ordsets",
    "pairs",
    "queues",
    "random",
    "reif",
    "tabling",
    "terms",
    "ugraphs",
    "when",
];

/// Keyed by text, so that a program that needs no Scryer interns none of these names.
type BuiltinTable = FxHashMap<(&'static str, usize), Builtin>;

/// The supported built-ins.
pub(super) static REGISTRY: LazyLock<BuiltinTable> = LazyLock::new(|| {
    let mut table = FxHashMap::with_capacity_and_hasher(448, FxBuildHasher);
    for &(availability, kind, entries, native) in NATIVE_BUILTINS {
        insert_entries(&mut table, entries, Some((availability, kind)), Some(native));
    }
    for &(availability, kind, entries) in BUILTINS {
        insert_entries(&mut table, entries, Some((availability, kind)), None);
    }
    table
});

/// Built only when a name passes [`UNSUPPORTED_NAME_FILTER`], which few programs have.
static UNSUPPORTED: LazyLock<BuiltinTable> = LazyLock::new(|| {
    let mut table = BuiltinTable::default();
    UNSUPPORTED_BUILTINS.iter().for_each(|entries| insert_entries(&mut table, entries, None, None));
    debug_assert!(table.keys().all(|key| may_be_unsupported(key.0) && !REGISTRY.contains_key(key)));
    table
});

/// A bit set of the hashes of the names in [`UNSUPPORTED_BUILTINS`].
static UNSUPPORTED_NAME_FILTER: [u8; 1 << 13] = {
    let (mut filter, mut groups) = ([0; _], UNSUPPORTED_BUILTINS);
    while let [group, other_groups @ ..] = groups {
        let mut text = group.as_bytes();
        while let [first, rest @ ..] = text {
            if first.is_ascii_whitespace() {
                let hash = hash_leading_name(rest);
                filter[hash / 8] |= 1 << (hash % 8);
            }
            text = rest;
        }
        let hash = hash_leading_name(group.as_bytes());
        filter[hash / 8] |= 1 << (hash % 8);
        groups = other_groups;
    }
    filter
};

/// Returns a 16-bit hash of `text` up to its first `/`, `(` or space.
const fn hash_leading_name(mut text: &[u8]) -> usize {
    let mut hash = 0_u32;
    while let [byte, rest @ ..] = text
        && !matches!(byte, b'/' | b'(' | b' ')
    {
        (hash, text) = ((hash ^ *byte as u32).wrapping_mul(0x9e37_79b1), rest);
    }
    (hash >> 16) as usize
}

fn may_be_unsupported(name: &str) -> bool {
    let hash = hash_leading_name(name.as_bytes());
    UNSUPPORTED_NAME_FILTER[hash / 8] & 1 << (hash % 8) != 0
}

fn insert_entries(
    table: &mut BuiltinTable,
    entries: &'static str,
    definition: Option<(Availability, BuiltinKind)>,
    native: Option<NativeBuiltin>,
) {
    let mut insert_entry = |name, arity, modes| {
        let previous = table.insert((name, arity), Builtin { definition, native, modes });
        debug_assert!(previous.is_none(), "`{name}/{arity}` is registered twice");
    };
    for entry in entries.split_ascii_whitespace() {
        if let Some((name, modes)) = entry.strip_suffix(')').and_then(|call| call.split_once('(')) {
            let first_signature = modes.bytes().take_while(|byte| *byte != b'|');
            insert_entry(name, first_signature.count().div_ceil(2), Some(modes));
        } else if let Some((name, arities)) = entry.rsplit_once('/') {
            arities
                .split(',')
                .flat_map(str::parse)
                .for_each(|arity| insert_entry(name, arity, None));
        }
    }
}

pub(super) fn find_builtin(functor: Functor) -> Option<&'static Builtin> {
    let name = functor.name.as_str();
    find_supported_builtin(functor)
        .or_else(|| may_be_unsupported(name).then(|| UNSUPPORTED.get(&(name, functor.arity)))?)
}

fn find_supported_builtin(functor: Functor) -> Option<&'static Builtin> {
    REGISTRY.get(&(functor.name.as_str(), functor.arity))
}

fn find_availability(functor: Functor) -> Option<Availability> {
    Some(find_supported_builtin(functor)?.definition?.0)
}

/// Whether no program may define `functor`.
pub(crate) fn is_core(functor: Functor) -> bool {
    find_availability(functor) == Some(Core)
}

/// Whether `functor` is a supported built-in that a user predicate can shadow.
pub(crate) fn is_library(functor: Functor) -> bool {
    find_availability(functor).is_some_and(|availability| availability != Core)
}

/// Returns the library that a program must import before it can call `functor`.
pub(crate) fn get_required_library(functor: Functor) -> Option<&'static str> {
    match find_availability(functor)? {
        Imported(library) => Some(library),
        Core | Overridable => None,
    }
}

/// If the built-in `functor` calls argument `index`, returns how many arguments it appends.
pub(crate) fn count_added_arguments(functor: Functor, index: usize) -> Option<u32> {
    find_supported_builtin(functor)?.count_added_arguments(index)
}

/// What a built-in does with the clause that is its only argument.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum ClauseOperation {
    Assert,
    Retract,
}

pub(crate) fn get_clause_operation(functor: Functor) -> Option<ClauseOperation> {
    match (functor.arity, functor.name.as_str()) {
        (1, "assert" | "asserta" | "assertz") => Some(ClauseOperation::Assert),
        (1, "retract" | "retractall") => Some(ClauseOperation::Retract),
        _ => None,
    }
}

/// Returns the head of the clause that `goal` adds, if `goal` is an `assert`.
pub(crate) fn find_asserted_head(goal: &Term) -> Option<&Term> {
    let [clause] = goal.arguments() else { return None };
    (get_clause_operation(goal.functor()?)? == ClauseOperation::Assert)
        .then(|| split_clause(clause).0)
}

/// Returns the available built-in for `functor`, unless a predicate of `beliefs` shadows it.
pub(super) fn find_visible_builtin(
    functor: Functor,
    beliefs: &BeliefBase,
) -> Option<(&'static Builtin, BuiltinKind)> {
    let builtin =
        find_builtin(functor).filter(|_| beliefs.resolve_predicate(functor.into()).is_none())?;
    Some((builtin, builtin.get_kind(beliefs)?))
}

/// Whether `functor` is a built-in that is unsupported or not imported, and the module neither
/// declares nor has ever had a clause of that name.
pub(super) fn may_be_missing(functor: Functor, beliefs: &BeliefBase) -> bool {
    find_builtin(functor).is_some_and(|builtin| builtin.get_kind(beliefs).is_none())
        && !beliefs.get_predicate_table().declared.contains(&functor)
        && beliefs.find_table(functor).is_none()
}

/// Whether calling `goal` raises an `existence_error`: its functor [`may_be_missing`], and its
/// arguments match the built-in's modes. Modes that any belief could match are ignored in a
/// module that [expects any fact](BeliefBase::expects_any_fact).
pub(super) fn is_missing(goal: &Term, beliefs: &BeliefBase) -> bool {
    let has_clauses = |functor| beliefs.find_table(functor).is_some();
    goal.functor().is_some_and(|functor| may_be_missing(functor, beliefs))
        && matches_builtin(goal, beliefs.expects_any_fact, &has_clauses)
}

/// Whether `goal` has the functor and the modes of a built-in, supported or not.
pub(crate) fn matches_builtin(
    goal: &Term,
    expects_any_fact: bool,
    has_clauses: &dyn Fn(Functor) -> bool,
) -> bool {
    let matches_signature = |signature: &str| {
        let is_distinctive =
            signature.contains(|mode: char| mode.is_uppercase() || mode.is_numeric());
        let mut arguments = signature.split(',').zip(goal.arguments());
        (is_distinctive || !expects_any_fact)
            && arguments.all(|(mode, argument)| matches_mode(argument, mode, has_clauses))
    };
    goal.functor().and_then(find_builtin).is_some_and(|builtin| {
        builtin.modes.is_none_or(|modes| modes.split('|').any(matches_signature))
    })
}

/// Visits the *flags* of `goal`: the built-ins without arguments whose name is an ordinary word,
/// such as `halt`, where `goal` tests them. Such a built-in is only ever called for its effect,
/// so a test of it refers to a belief. A negation is a test, and so is all of `goal` if `is_test`.
pub(crate) fn for_each_flag(goal: &Term, is_test: bool, visit: &mut impl FnMut(Functor)) {
    let Some(functor) = goal.functor() else { return };
    if functor.arity == 0 {
        if is_test && find_builtin(functor).is_some_and(|builtin| builtin.modes.is_some()) {
            visit(functor);
        }
    } else if let Some(builtin) = find_supported_builtin(functor) {
        let is_test = is_test || matches!(functor.name.as_str(), "\\+" | "not");
        for (index, argument) in goal.arguments().iter().enumerate() {
            if builtin.count_added_arguments(index) == Some(0) {
                ensure_stack_capacity(|| for_each_flag(argument, is_test, visit));
            }
        }
    }
}

fn matches_mode(argument: &Term, mode: &str, has_clauses: &dyn Fn(Functor) -> bool) -> bool {
    let name = argument.as_atom().map_or("", |atom| atom.as_str());
    let is_list = *argument == Term::NIL || argument.as_compound::<2>(Symbol::CONS).is_some();
    match mode {
        "+" => !matches!(argument, Term::Variable(_)),
        "-" => matches!(argument, Term::Variable(_)),
        "i" => argument.is_number(),
        "L" => is_list,
        "D" => !is_list && !argument.arguments().is_empty(),
        "G" => argument
            .functor()
            .is_some_and(|functor| find_builtin(functor).is_some() || has_clauses(functor)),
        "M" => LIBRARIES.contains(&name) || matches!(name, "user" | "system" | "builtins"),
        "S" => matches!(name, "user" | "user_input" | "user_output" | "user_error"),
        "F" => name == "user" || name.contains(['.', '/']),
        "O" => matches!(name, "read" | "write" | "append" | "update"),
        _ => true,
    }
}

impl Builtin {
    /// Returns `None` if the built-in is unsupported or `beliefs` has not imported it.
    pub(super) fn get_kind(&self, beliefs: &BeliefBase) -> Option<BuiltinKind> {
        let libraries = &beliefs.get_predicate_table().libraries;
        match self.definition? {
            (Imported(name), _) if !libraries.iter().any(|library| library.as_str() == name) => {
                None
            }
            (_, kind) => Some(kind),
        }
    }

    /// If the built-in calls argument `index`, returns how many arguments it appends.
    pub(super) fn count_added_arguments(&self, index: usize) -> Option<u32> {
        self.modes?.split(',').nth(index)?.parse().ok()
    }
}
